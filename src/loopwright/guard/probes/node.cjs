// Record what `node --test`, Jest or Vitest runs. NODE_OPTIONS loads this into every Node process.
'use strict';
const fs = require('fs');
const path = require('path');

const {LOOP_INVENTORY: folder, LOOP_ONLY, LOOP_FORGIVE, LOOP_TREE} = process.env;
const only = LOOP_ONLY && JSON.parse(fs.readFileSync(LOOP_ONLY, 'utf8'));
const program = process.argv[1] || '';
const reportFile = extension => path.join(folder, `${process.pid}-${Date.now()}.${extension}`);
const literal = text => text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
const given = flag => process.argv.some(arg => arg.split(/[=.]/)[0] === flag);

// Only where a report names a failed test, which the caller then judges. A crash stays a crash.
function forgiveOnExit() {
	if (!LOOP_FORGIVE) return;
	const read = name => fs.readFileSync(path.join(folder, name), 'utf8');
	const earlier = new Set(fs.readdirSync(folder));
	const excusable = () => fs.readdirSync(folder).some(name => !earlier.has(name) && /"(outcome|status)":"fail/.test(read(name)));
	// The last word, after the runner's own listeners.
	const {reallyExit, emit} = process;
	process.reallyExit = code => reallyExit.call(process, excusable() ? 0 : code);
	process.emit = function (event, ...details) {
		const heard = emit.call(this, event, ...details);
		if (event === 'exit' && excusable()) process.exitCode = 0;
		return heard;
	};
}

function addArguments(...added) {
	delete process.env.LOOP_INVENTORY; // Tests may start runners of their own.
	if (only && !given('-t') && !given('--testNamePattern')) {
		const names = only.map(test => literal(test.names.at(-1)));
		added.push(`--testNamePattern=(${names.join('|')})$`);
	}
	const end = process.argv.indexOf('--');
	process.argv.splice(end < 0 ? process.argv.length : end, 0, ...added);
	forgiveOnExit();
}

// A process in which `node:test` runs the tests of one file.
function watchNodeTest() {
	const file = path.relative(LOOP_TREE, program);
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
	const target = reportFile('jsonl');
	const write = row => fs.appendFileSync(target, JSON.stringify(row) + '\n');
	const names = [];
	const begin = () => {
		delete process.env.LOOP_INVENTORY;
		process.on('exit', code => write({file, exit: code}));
		forgiveOnExit();
		write({file});
	};
	if (process.env.NODE_TEST_CONTEXT) begin();

	// Node offers no way to add a reporter without replacing the user's, so listen to its stream.
	const {Readable} = require('stream');
	const {emit} = Readable.prototype;
	Readable.prototype.emit = function (event, test, ...rest) {
		if (event === 'test:start') {
			if (!fs.existsSync(target)) begin();
			names.splice(test.nesting, Infinity, test.name);
		} else if (event === 'test:pass' || event === 'test:fail') {
			const outcome = test.skip || test.todo ? 'skip' : event.slice(5);
			const error = test.details?.error;
			const ownResult = outcome === 'fail' ? error?.failureType !== 'subtestsFailed' : test.details?.type !== 'suite';
			if (ownResult) write({file, names: [...names.slice(0, test.nesting), test.name], outcome});
		}
		return emit.call(this, event, test, ...rest);
	};
}

if (!folder || !require('worker_threads').isMainThread) {
	// An outer runner is reporting.
} else if (/[/]jest(\.js)?$|react-scripts[/]scripts[/]test\.js$/.test(program)) {
	if (!given('--outputFile') && !given('--json')) addArguments('--json', `--outputFile=${reportFile('json')}`);
} else if (/[/]vitest(\.mjs)?$/.test(program)) {
	const reporters = given('--reporter') ? ['json'] : ['default', 'json'];
	if (!given('--outputFile')) addArguments(...reporters.map(name => `--reporter=${name}`), `--outputFile.json=${reportFile('json')}`);
} else if (process.env.NODE_TEST_CONTEXT || !process.execArgv.includes('--test')) {
	watchNodeTest();
} else {
	forgiveOnExit();
}
