// Have Jest or Vitest write its JSON report, which is the same for both.
'use strict';
const {addArguments, claim, forgiveOnExit, given, literal, only, reportFile} = require('./report.cjs');

// `asFilter` turns a file's path into the argument that selects it.
function runWith(asFilter, ...added) {
	claim();
	if (only && !given('-t') && !given('--testNamePattern')) {
		const names = only.map(test => literal(test.names.at(-1)));
		added.push(`--testNamePattern=(${names.join('|')})$`);
		// Else every file is loaded, which takes as long as the whole suite.
		if (!given('--passWithNoTests')) added.push('--passWithNoTests=true');
		added.push(...new Set(only.map(test => asFilter(require('path').join(process.env.LOOP_TREE, test.file)))));
	}
	addArguments(...added);
	forgiveOnExit();
}

exports.watchJest = () => {
	if (!given('--outputFile') && !given('--json')) runWith(literal, '--json', `--outputFile=${reportFile('json')}`);
};

exports.watchVitest = () => {
	const reporters = given('--reporter') ? ['json'] : ['default', 'json'];
	if (!given('--outputFile')) runWith(String, ...reporters.map(name => `--reporter=${name}`), `--outputFile.json=${reportFile('json')}`);
};
