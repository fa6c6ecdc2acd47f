// Record what AVA runs, from the messages that its workers send to its main process.
'use strict';
const {ChildProcess} = require('child_process');
const {Worker} = require('worker_threads');
const {addArguments, claim, forgiveOnExit, given, inTree, keepsGoing, only, rowWriter, steady} = require('./report.cjs');

const FILE_FAILURES = new Set(['hook-failed', 'internal-error', 'missing-ava-import', 'process-exit', 'uncaught-exception', 'unhandled-rejection']);
const write = rowWriter();
// By each file's path: the titles of its tests that are yet to end, and what failed in it.
const files = new Map();

exports.watchAva = () => {
	claim();
	if (keepsGoing) {
		process.argv = process.argv.filter(arg => !/^--(no-)?fail-fast/.test(arg));
		addArguments('--no-fail-fast');
	}
	if (only && !given('--match') && !given('-m')) {
		// A star stands for what a pattern would read otherwise.
		addArguments(...only.map(test => `--match=${test.names[0].replace(/^!|<tree>|[\\\n]/g, '*')}`));
	}
	listenTo(Worker.prototype);
	listenTo(ChildProcess.prototype);
	process.on('exit', finish);
	forgiveOnExit();
};

function listenTo(workers) {
	const {emit} = workers;
	workers.emit = function (event, ...details) {
		// AVA's own listener adds the file to the message.
		const heard = emit.call(this, event, ...details);
		if (event === 'message' && details[0]?.ava?.testFile) take(details[0].ava);
		return heard;
	};
}

function take({type, testFile, skip, todo, knownFailing, ...message}) {
	const title = steady(message.title);
	const file = inTree(testFile);
	if (!files.has(file)) files.set(file, {unfinished: new Set(), isBroken: false, hasFailedTest: false});
	const state = files.get(file);
	const record = outcome => {
		state.unfinished.delete(title);
		write({file, names: [title], outcome});
	};
	if (type === 'selected-test' && (skip || todo)) {
		record('skip');
	} else if (type === 'selected-test') {
		state.unfinished.add(title);
	} else if (type === 'test-passed') {
		record(knownFailing ? 'skip' : 'pass');
	} else if (type === 'test-failed') {
		state.hasFailedTest = true;
		record('fail');
	} else if (FILE_FAILURES.has(type)) {
		state.isBroken = true;
	}
}

function finish(code) {
	if (files.size === 0) return;
	const states = [...files.values()];
	const mayHaveStoppedEarly = !keepsGoing && states.some(state => state.hasFailedTest);
	for (const [file, {unfinished, isBroken}] of files) {
		// These timed out, or were brought down by a hook or a crash.
		const failed = mayHaveStoppedEarly && !isBroken ? [] : [...unfinished];
		for (const title of failed) write({file, names: [title], outcome: 'fail'});
		if (isBroken && failed.length === 0) write({file, names: [], outcome: 'fail'});
	}
	const isExplained = states.some(state => state.hasFailedTest || state.isBroken || state.unfinished.size > 0);
	if (code !== 0 && !isExplained) write({file: '', names: [], outcome: 'fail'});
	write({exit: 0});
}
