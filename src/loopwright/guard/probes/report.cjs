// What the probes for Node's runners share: the request, the report, and the runner's arguments.
'use strict';
const fs = require('fs');
const path = require('path');
// Taken now, as tests may replace them.
const {closeSync, openSync, writeSync} = fs;
const {relative} = path;
const {stringify} = JSON;

const {LOOP_INVENTORY: folder, LOOP_ONLY, LOOP_FORGIVE, LOOP_TREE} = process.env;
const only = LOOP_ONLY && JSON.parse(fs.readFileSync(LOOP_ONLY, 'utf8'));
// Whether the runner must not stop at the first failure.
const keepsGoing = Boolean(only || LOOP_FORGIVE);
const inTree = file => relative(LOOP_TREE, file);
// A title must be the same in every tree.
const steady = title => String(title).split(LOOP_TREE).join('<tree>');
const literal = text => text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
const given = flag => process.argv.some(arg => arg.split(/[=.]/)[0] === flag);

let reportCount = 0;
const reportFile = extension => path.join(folder, `${process.pid}-${Date.now()}${reportCount++}.${extension}`);

// Return a function that adds a row to a new report. The first row creates the file.
function rowWriter() {
	const target = reportFile('jsonl');
	let unwritten = '';
	return row => {
		unwritten += stringify(row) + '\n';
		try {
			const fd = openSync(target, 'a');
			writeSync(fd, unwritten);
			unwritten = '';
			closeSync(fd);
		} catch {
			// A test has put a fake file system in place. The row goes with the next.
		}
	};
}

// Only the outermost runner reports: tests may start runners of their own.
function claim() {
	delete process.env.LOOP_INVENTORY;
}

// Leave the runner as it is, and tell the guard why it has no list of these tests.
function standAside(reason) {
	claim();
	fs.writeFileSync(reportFile('aside'), reason);
}

// Return a function that lists the reports that have appeared since this call.
function reportsFromNow() {
	const earlier = new Set(fs.readdirSync(folder));
	return () => fs.readdirSync(folder).filter(name => !earlier.has(name));
}

function namesAFailure(name) {
	const text = fs.readFileSync(path.join(folder, name), 'utf8');
	return name.endsWith('.tap.exit') ? text !== '0' : /"(outcome|status)":"fail/.test(text);
}

// Only where a report names a failed test, which the caller then judges. A crash stays a crash.
function forgiveOnExit() {
	if (!LOOP_FORGIVE) return;
	const newReports = reportsFromNow();
	const excusable = () => newReports().some(namesAFailure);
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
	const end = process.argv.indexOf('--');
	process.argv.splice(end < 0 ? process.argv.length : end, 0, ...added);
}

module.exports = {addArguments, claim, forgiveOnExit, given, inTree, keepsGoing, literal, only, reportFile, reportsFromNow, rowWriter, standAside, steady};
