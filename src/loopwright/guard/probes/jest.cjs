// Record what Jest runs, from the results that its core hands back to its command line.
// Its own `--json` would change what it prints, and take the place of a report that the check asks for.
'use strict';
const Module = require('module');
const path = require('path');
const {addArguments, claim, forgiveOnExit, given, inTree, literal, only, rowWriter} = require('./report.cjs');

exports.watchJest = () => {
	claim();
	selectTests(literal);
	forgiveOnExit();
	const original = Module.prototype.require;
	function requireAndWatch(name) {
		const loaded = original.call(this, name);
		if (name !== '@jest/core' || !loaded.runCLI) return loaded;
		return Object.create(loaded, {runCLI: {value: recording(loaded.runCLI), enumerable: true}});
	}
	Module.prototype.require = requireAndWatch;
};

function recording(runCLI) {
	return async (...details) => {
		const ran = await runCLI(...details);
		if (ran.results?.testResults && !ran.globalConfig?.listTests) record(ran.results.testResults);
		return ran;
	};
}

function record(suites) {
	const write = rowWriter();
	for (const {testFilePath, testExecError, testResults} of suites) {
		const file = inTree(testFilePath);
		for (const test of testResults) {
			write({file, names: [...test.ancestorTitles.filter(Boolean), test.title], outcome: test.status});
		}
		const isExplained = testResults.some(test => test.status === 'failed');
		if (testExecError && !isExplained) write({file, names: [], outcome: 'fail'});
	}
	write({exit: 0});
}

// Vitest takes the same options. `asFilter` turns a file's path into the argument that selects it.
function selectTests(asFilter) {
	if (!only || given('-t') || given('--testNamePattern')) return;
	const names = only.map(test => literal(test.names.at(-1)));
	addArguments(`--testNamePattern=(${names.join('|')})$`);
	// Else every file is loaded, which takes as long as the whole suite.
	if (!given('--passWithNoTests')) addArguments('--passWithNoTests=true');
	// After this option a filter would be read as a path, or as one more file to relate.
	if (given('--runTestsByPath') || given('--findRelatedTests')) return;
	addArguments(...new Set(only.map(test => asFilter(path.join(process.env.LOOP_TREE, test.file)))));
}

exports.selectTests = selectTests;
