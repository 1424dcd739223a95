<?php
// Usage: chains.php MILLISECONDS SCENARIO...
// Spends so much CPU time in each scenario. Each has few chains of calls, which the tests know.

function cpu_time() {
    $usage = getrusage();
    return ($usage["ru_utime.tv_sec"] + $usage["ru_stime.tv_sec"]) * 1000
        + ($usage["ru_utime.tv_usec"] + $usage["ru_stime.tv_usec"]) / 1000;
}

function spin($share = 1) {
    for ($end = cpu_time() + $GLOBALS["argv"][1] * $share, $sum = 0; cpu_time() < $end;)
        for ($i = 0; $i < 100000; $i++) $sum = ($sum + $i) % 7;
    return $sum;
}

class Shop {
    public $total = 0;

    function checkout() {
        return price($this->total);
    }
}

function price($total) {
    return $total % 5 + 1;
}

function items() {
    yield price(1);
    yield price(2);
}

function key_of($number) {
    return price($number);
}

// Tiny calls, so that ticks land on every instruction that enters or leaves a frame.
function steady() {
    for ($end = cpu_time() + $GLOBALS["argv"][1]; cpu_time() < $end;)
        for ($i = 0; $i < 3000; $i++) {
            (new Shop)->checkout();
            foreach (items() as $item);
            array_map("key_of", [1, 2]);
        }
}

function compare($left, $right) {
    spin();
    return 0;
}

function callback() {
    $pair = [1, 2];
    usort($pair, "compare");
}

function in_fiber() {
    spin();
}

function fibers() {
    (new Fiber("in_fiber"))->start();
}

function descend($depth) {
    return $depth > 1 ? descend($depth - 1) : spin();
}

function deep() {
    descend(600);
}

function größe() {
    spin();
}

function announce() {
    echo "ready\n";
}

foreach (array_slice($argv, 2) as $scenario)
    $scenario();
