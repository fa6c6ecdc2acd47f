// Record what Vitest runs, through one more reporter, which prints nothing.
'use strict';
const fs = require('fs');
const path = require('path');
const {selectTests} = require('./jest.cjs');
const {addArguments, claim, forgiveOnExit, given, inTree, rowWriter, standAside} = require('./report.cjs');

const RUNS_NO_TESTS = new Set(['bench', 'list', 'init', 'complete']);
const CONFIG = /^(vite|vitest)\.config\.[cm]?[jt]s$/;
const EXTENSIONS = ['', '.ts', '.js', '.mts', '.mjs', '.cts', '.cjs'];
const OUTCOMES = {pass: 'pass', fail: 'fail'};

exports.watchVitest = () => {
	if (RUNS_NO_TESTS.has(process.argv[2]) || ['--version', '-v', '--help', '-h'].some(given)) return;
	// A reporter on the command line replaces those of the config.
	if (!given('--reporter') && configFiles().some(file => namesReporters(file, new Set()))) {
		return standAside("Vitest's config names reporters, and its command has no --reporter");
	}
	claim();
	globalThis[Symbol.for('loopwright.reporter')] = Reporter;
	if (!given('--reporter')) addArguments('--reporter=default');
	addArguments(`--reporter=${path.join(__dirname, 'vitest_reporter.mjs')}`);
	selectTests(String);
	forgiveOnExit();
};

class Reporter {
	onInit(vitest) {
		this.vitest = vitest;
	}

	// Version 3 calls this and `onFinished`, later ones only this, and earlier ones only that.
	onTestRunEnd() {
		if (this.hasReported) return;
		this.hasReported = true;
		const write = rowWriter();
		for (const file of this.vitest.state.getFiles()) {
			const rows = file.tasks.flatMap(task => rowsOf(task, []));
			const isBroken = file.result?.state === 'fail' && rows.every(row => row.outcome !== 'fail');
			if (isBroken) rows.push({names: [], outcome: 'fail'});
			for (const row of rows) write({file: inTree(file.filepath), ...row});
		}
		write({exit: 0});
	}

	onFinished() {
		this.onTestRunEnd();
	}
}

function rowsOf(task, suites) {
	const names = [...suites, task.name];
	if (task.tasks) return task.tasks.flatMap(inner => rowsOf(inner, names.filter(Boolean)));
	return [{names, outcome: OUTCOMES[task.result?.state] ?? 'skip'}];
}

function optionValue(...flags) {
	for (const [n, arg] of process.argv.entries()) {
		const [flag, ...value] = arg.split('=');
		if (flags.includes(flag)) return value.length > 0 ? value.join('=') : process.argv[n + 1];
	}
}

// Vitest looks in its root, and then in each folder above.
function configFiles() {
	let folder = path.resolve(optionValue('--root', '-r') ?? '.');
	const named = optionValue('--config', '-c');
	if (named) return [path.resolve(named), path.resolve(folder, named)];
	for (; !inTree(folder).startsWith('..') && fs.existsSync(folder); folder = path.dirname(folder)) {
		const found = fs.readdirSync(folder).filter(name => CONFIG.test(name));
		if (found.length > 0) return found.map(name => path.join(folder, name));
	}
	return [];
}

// In the file, or in one that it imports by a relative path.
function namesReporters(file, seen) {
	if (seen.has(file)) return false;
	seen.add(file);
	let text;
	try {
		text = fs.readFileSync(file, 'utf8');
	} catch {
		return false;
	}
	const imported = [...text.matchAll(/(?:from|require\(|import\()\s*['"](\.[^'"]*?)(?:\.[cm]?js)?['"]/g)];
	const files = imported.flatMap(([, name]) => EXTENSIONS.map(end => path.resolve(path.dirname(file), name + end)));
	return /\breporters['"]?\s*[:,}=]/.test(text) || files.some(next => namesReporters(next, seen));
}
