// Vitest loads a reporter from a file. The reporter itself is in vitest.cjs.
export default globalThis[Symbol.for('loopwright.reporter')];
