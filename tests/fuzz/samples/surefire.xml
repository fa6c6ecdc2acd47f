<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.CartTest" time="0.03" tests="3" errors="0" skipped="1" failures="1">
  <testcase name="adds(Cart@1a2b3c4d)[1]" classname="shop.CartTest" time="0.01"/>
  <testcase name="discounts" classname="shop.CartTest" time="0.01">
    <failure message="expected 900" type="java.lang.AssertionError"><![CDATA[at shop.Cart]]></failure>
    <rerunFailure message="expected 900"/>
  </testcase>
  <testcase name="ships" classname="shop.CartTest" time="0"><skipped/></testcase>
</testsuite>
