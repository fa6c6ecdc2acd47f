// Have Jest or Vitest write its JSON report, which is the same for both.
'use strict';
const {addArguments, claim, forgiveOnExit, given, literal, only, reportFile} = require('./report.cjs');

function runWith(...added) {
	claim();
	if (only && !given('-t') && !given('--testNamePattern')) {
		const names = only.map(test => literal(test.names.at(-1)));
		added.push(`--testNamePattern=(${names.join('|')})$`);
	}
	addArguments(...added);
	forgiveOnExit();
}

exports.watchJest = () => {
	if (!given('--outputFile') && !given('--json')) runWith('--json', `--outputFile=${reportFile('json')}`);
};

exports.watchVitest = () => {
	const reporters = given('--reporter') ? ['json'] : ['default', 'json'];
	if (!given('--outputFile')) runWith(...reporters.map(name => `--reporter=${name}`), `--outputFile.json=${reportFile('json')}`);
};
