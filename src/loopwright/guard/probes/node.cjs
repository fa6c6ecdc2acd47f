// Record what Node's test runners run. NODE_OPTIONS loads this into every Node process.
'use strict';
const fs = require('fs');

// Without the folder, an outer runner is reporting.
if (process.env.LOOP_INVENTORY && require('worker_threads').isMainThread && canReport()) watch(process.argv[1] || '');

function canReport() {
	try {
		fs.accessSync(process.env.LOOP_INVENTORY, fs.constants.W_OK);
		return Boolean(process.env.LOOP_TREE);
	} catch {
		return false;
	}
}

function watch(program) {
	const {forgiveOnExit} = require('./report.cjs');
	const target = withoutLinks(program);
	if (/[/]jest(\.js)?$|react-scripts[/]scripts[/]test\.js$/.test(program)) {
		require('./jest.cjs').watchJest();
	} else if (/[/]vitest(\.mjs)?$/.test(program)) {
		require('./vitest.cjs').watchVitest();
	} else if (/[/]mocha[/](bin[/]_?mocha|lib[/]cli[/]cli)(\.[cm]?js)?$/.test(target)) {
		require('./mocha.cjs').watchMocha();
	} else if (/[/]ava[/](entrypoints[/])?cli\.m?js$/.test(target)) {
		require('./ava.cjs').watchAva();
	} else if (/[/]tap[/](bin[/]run\.js|dist[/]esm[/]run\.mjs)$/.test(target)) {
		require('./tap.cjs').watchTap();
	} else if (process.env.NODE_TEST_CONTEXT || !process.execArgv.includes('--test')) {
		require('./node_test.cjs').watchNodeTest(program);
	} else {
		forgiveOnExit();
	}
}

function withoutLinks(program) {
	try {
		return fs.realpathSync(program);
	} catch {
		return program;
	}
}
