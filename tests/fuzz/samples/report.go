=== RUN   TestTotal
--- PASS: TestTotal (0.00s)
--- FAIL: TestCart (0.00s)
    --- FAIL: TestCart/discount (0.00s)
FAIL
FAIL	shop	0.002s
{"Time":"2030-01-01T00:00:00Z","Action":"output","Package":"tax","Output":"--- SKIP: TestTax (0.00s)\n"}
{"Time":"2030-01-01T00:00:00Z","Action":"output","Package":"tax","Output":"ok  \ttax\t0.002s\n"}
