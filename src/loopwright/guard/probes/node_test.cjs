// Record what `node:test` runs, in the process that runs the tests of one file.
'use strict';
const {claim, forgiveOnExit, inTree, literal, only, rowWriter} = require('./report.cjs');

exports.watchNodeTest = program => {
	const file = inTree(program);
	if (only && !process.execArgv.some(arg => arg.startsWith('--test-name-pattern'))) {
		const names = only.filter(test => test.file === file).map(test => test.names.at(-1));
		if (names.length === 0 && process.env.NODE_TEST_CONTEXT) process.exit(0);
		if (names.length > 0) {
			// Node reads its options once, so it takes a new process to give it more.
			const patterns = names.map(name => `--test-name-pattern=^${literal(name)}$`);
			const argv = [...patterns, ...process.execArgv, ...process.argv.slice(1)];
			process.exit(require('child_process').spawnSync(process.execPath, argv, {stdio: 'inherit'}).status);
		}
	}
	const write = rowWriter();
	const names = [];
	let hasBegun = false;
	const begin = () => {
		hasBegun = true;
		claim();
		process.on('exit', code => write({file, exit: code}));
		forgiveOnExit();
		write({file});
	};
	if (process.env.NODE_TEST_CONTEXT) begin();

	// Node offers no way to add a reporter without replacing the user's, so listen to its stream.
	const {Readable} = require('stream');
	const {emit} = Readable.prototype;
	Readable.prototype.emit = function (event, test, ...rest) {
		// A program's own streams may have events of the same names.
		if (typeof test?.nesting !== 'number') return emit.call(this, event, test, ...rest);
		if (event === 'test:start') {
			if (!hasBegun) begin();
			names.splice(test.nesting, Infinity, test.name);
		} else if (event === 'test:pass' || event === 'test:fail') {
			const outcome = test.skip || test.todo ? 'skip' : event.slice(5);
			const error = test.details?.error;
			const ownResult = outcome === 'fail' ? error?.failureType !== 'subtestsFailed' : test.details?.type !== 'suite';
			if (ownResult) write({file, names: [...names.slice(0, test.nesting), test.name], outcome});
		}
		return emit.call(this, event, test, ...rest);
	};
};
