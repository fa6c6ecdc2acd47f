// Record what Mocha runs, by listening to its runner beside the user's reporter.
'use strict';
const Module = require('module');
const {claim, forgiveOnExit, inTree, keepsGoing, only, reportsFromNow, rowWriter, steady} = require('./report.cjs');

const write = rowWriter();
const idOf = ({file, names}) => JSON.stringify([file, names]);
const placeOf = test => ({file: test.file ? inTree(test.file) : '', names: test.titlePath().map(steady)});
const recorded = new WeakSet();
const wanted = only && new Set(only.map(idOf));
// The test file that is being loaded, if one is.
let loading = '';

exports.watchMocha = () => {
	// Given options for Node, Mocha starts itself again, and that process reports.
	const newReports = reportsFromNow();
	process.on('exit', code => {
		if (code === 0 || newReports().length > 0) return;
		write({file: loading, names: [], outcome: 'fail'});
		write({exit: code});
	});
	forgiveOnExit();
	onceLoaded(Mocha => {
		watchLoading(Mocha.prototype);
		watchRunning(Mocha.prototype);
	});
};

function onceLoaded(patch) {
	const original = Module.prototype.require;
	let isFound = false;
	function requireAndLook(name) {
		const loaded = original.call(this, name);
		if (!isFound && typeof loaded === 'function' && loaded.prototype?.loadFiles) {
			isFound = true;
			if (Module.prototype.require === requireAndLook) Module.prototype.require = original;
			patch(loaded);
		}
		return loaded;
	}
	Module.prototype.require = requireAndLook;
}

function watchLoading(mocha) {
	const {loadFilesAsync} = mocha;
	if (!loadFilesAsync) return; // Before version 7, `run` loads them.
	mocha.loadFilesAsync = function (...options) {
		this.suite.on('pre-require', (_, file) => { loading = inTree(file); });
		this.suite.on('post-require', () => { loading = ''; });
		const load = () => loadFilesAsync.apply(this, options);
		return keepsGoing ? loadOneByOne(this, load) : load();
	};
}

// Mocha runs no test at all if one file fails to load.
async function loadOneByOne(mocha, load) {
	const {files} = mocha;
	for (const file of files) {
		mocha.files = [file];
		try {
			await load();
		} catch (error) {
			console.error(error);
			write({file: inTree(file), names: [], outcome: 'fail'});
		}
	}
	mocha.files = files;
}

function watchRunning(mocha) {
	const {run} = mocha;
	mocha.run = function (...callback) {
		mocha.run = run; // Tests may run a Mocha of their own.
		claim();
		if (keepsGoing) {
			this.options.bail = false;
			prepare(this.suite);
		}
		const runner = run.apply(this, callback);
		write({});
		runner.on('pass', test => record(test, 'pass'));
		runner.on('pending', test => record(test, 'skip'));
		runner.on('fail', failed => recordFailure(failed, runner));
		// With no test to run, it has ended already.
		if (runner.stats?.end) recordEnd();
		runner.on('end', recordEnd);
		return runner;
	};
}

function recordEnd() {
	write({exit: 0});
	// A late crash must not be forgiven along with a known failure.
	process.once('uncaughtExceptionMonitor', () => write({file: '', names: [], outcome: 'fail'}));
}

function prepare(suite) {
	suite.bail(false);
	if (wanted) suite.tests = suite.tests.filter(test => wanted.has(idOf(placeOf(test))));
	suite.suites.forEach(prepare);
}

function record(test, outcome) {
	recorded.add(test);
	write({...placeOf(test), outcome});
}

function recordFailure(failed, runner) {
	const tests = failed.type === 'test' ? [failed] : testsBehind(failed, runner);
	const unrecorded = tests.filter(test => !recorded.has(test));
	unrecorded.forEach(test => record(test, 'fail'));
	// A late hook or a stray error is no test, and must not be missed as one once it is mended.
	if (unrecorded.length === 0) write({file: placeOf(failed).file, names: [], outcome: 'fail'});
}

// A hook that fails takes the tests of its suite with it.
function testsBehind(hook, runner) {
	const isSelected = test => runner._grep.test(test.fullTitle()) !== Boolean(runner._invert);
	const tests = [];
	if (hook.type === 'hook') hook.parent?.eachTest?.(test => tests.push(test));
	return tests.filter(test => isSelected(test) && !test.isPending());
}
