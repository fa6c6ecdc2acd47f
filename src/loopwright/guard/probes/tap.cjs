// Keep a copy of the TAP that each test file prints to node-tap, which gives each a process.
'use strict';
const {ChildProcess} = require('child_process');
const fs = require('fs');
const path = require('path');
const {addArguments, forgiveOnExit, inTree, keepsGoing, only, reportFile} = require('./report.cjs');

const LOADS_A_MODULE = new Set(['-r', '--require', '--import', '--loader', '--experimental-loader']);
const NO_TESTS = ['/bin/sh', '-c', 'echo "TAP version 13"; echo "1..0 # SKIP not asked for"'];

// It does not claim the report, as tap starts itself again to measure coverage.
exports.watchTap = () => {
	if (keepsGoing) addArguments('--no-bail');
	forgiveOnExit();
	const {spawn} = ChildProcess.prototype;
	ChildProcess.prototype.spawn = function (options) {
		if (!options.envPairs?.some(pair => pair.startsWith('TAP_CHILD_ID='))) return spawn.call(this, options);
		const file = testFileOf(options);
		if (only && !only.some(test => test.file === file)) {
			return spawn.call(this, {...options, file: NO_TESTS[0], args: NO_TESTS});
		}
		const envPairs = options.envPairs.filter(pair => !pair.startsWith('LOOP_INVENTORY='));
		const result = spawn.call(this, {...options, envPairs});
		if (this.stdout) copyOutput(this, file);
		return result;
	};
};

function testFileOf({args, cwd}) {
	const operands = args.filter((arg, n) => !arg.startsWith('-') && !LOADS_A_MODULE.has(args[n - 1]));
	const files = operands.map(arg => inTree(path.resolve(cwd || '.', arg)));
	const isOwnFile = (file, n) => !/(^|[/])(\.\.|node_modules)[/]/.test(file) && fs.existsSync(path.resolve(cwd || '.', operands[n]));
	return files.find(isOwnFile) || '';
}

// The first line names the file. A listener for `data` would start the flow before tap reads.
function copyOutput(child, file) {
	const report = reportFile('tap');
	fs.writeFileSync(report, JSON.stringify(file) + '\n');
	const {push} = child.stdout;
	child.stdout.push = function (chunk, ...rest) {
		if (chunk) fs.appendFileSync(report, chunk);
		return push.call(this, chunk, ...rest);
	};
	child.on('exit', code => fs.writeFileSync(`${report}.exit`, String(code ?? 1)));
}
