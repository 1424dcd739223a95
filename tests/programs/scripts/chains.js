// Usage: node chains.js MILLISECONDS SCENARIO...
// Each scenario runs for so much CPU time, on chains that the tests know. A number is a new time.
const fs = require("fs");
const threads = require("worker_threads");
const vm = require("vm");

const names = threads.workerData || process.argv.slice(2);
let milliseconds = 0;
let deadline = 0;
let sink = 0;

function now() {
  return process.cpuUsage().user / 1000;
}

// Closures stop moving once they are old, so that deferred samples find them however late.
function settle() {
  for (let i = 0; globalThis.gc && i < 3; i++) globalThis.gc({ type: "minor" });
}

function spin(until = deadline) {
  do {
    for (let i = 0; i < 1e5; i++) sink = (sink + i) | 0;
  } while (now() < until);
  return 0;
}

function price(n) {
  return (n * 7919) % 1009;
}

function tax(n) {
  let sum = 0;
  for (let i = 0; i < 8; i++) sum += price(n + i);
  return sum;
}

class Shop {
  constructor(n) {
    this.n = n;
  }

  checkout() {
    return tax(this.n);
  }
}

function* items() {
  for (let i = 0; i < 4; i++) yield price(i);
}

function key(n) {
  return price(n);
}

function round(list) {
  for (let i = 0; i < 500; i++) {
    sink ^= new Shop(i).checkout();
    for (const item of items()) sink ^= item;
    sink ^= list.map(key).length;
  }
}

function steady() {
  while (now() < deadline) round([3, 1, 4, 1, 5]);
}

// Small enough to be inlined, all three, and each with work of its own.
function inner(n) {
  for (let i = 0; i < 300; i++) n = (Math.imul(n, 31) + i) | 0;
  return n;
}

function middle(n) {
  return inner(n) + 1;
}

function outer(n) {
  return middle(n) + 1;
}

function loop() {
  for (let i = 0; i < 2000; i++) sink ^= outer(i);
}

function inlined() {
  while (now() < deadline) loop();
}

// trusting() is optimised on the word that this never changes, so its code is given up as it runs.
const rates = { tax: 1 };

function spoil(really) {
  if (!really) return 0;
  rates.tax = 2;
  return spin();
}

function relay(call, really) {
  return call(really) + rates.tax;
}

function trusting(call, really) {
  let sum = relay(call, really);
  if (sum < 0) sum = price(sum);
  return sum + tax(sum);
}

// By way of several callees, so that none is inlined.
function abandon() {
  const calls = [spoil, Number, Boolean];
  for (let i = 0; i < 2e6; i++) sink ^= trusting(calls[i % 3], false);
  deadline = now() + milliseconds;
  trusting(spoil, true);
}

function compare() {
  return spin();
}

function callback() {
  [2, 1].sort(compare);
}

function revive() {
  return spin();
}

// By way of C++, which enters JavaScript again.
function reenter() {
  JSON.parse("1", revive);
}

function descend(depth) {
  return (depth > 1 ? descend(depth - 1) : spin()) + 1;
}

function deep() {
  descend(500);
}

function abyss() {
  descend(3000);
}

const pattern = /^(?:a|b)*größe$/;

function search() {
  const text = "ab".repeat(20000) + "größer";
  while (now() < deadline) sink ^= pattern.test(text);
}

function 𠮷() {
  spin();
}

function größe() {
  const shop = {};
  shop.価格 = function () { 𠮷(); };
  [1].forEach(() => { settle(); shop.価格(); });
}

async function handler() {
  await null;
  spin();
}

// Each is soon garbage, and its addresses are used again.
function made() {
  const witnesses = [function witness_0(until) { spin(until); },
                     function witness_1(until) { spin(until); },
                     function witness_2(until) { spin(until); }];
  for (let n = 0; now() < deadline; n++) {
    if (n % 16 === 15) globalThis.gc();
    const source = `(function made_${n}(call, until) {\n call(until) })`;
    vm.runInThisContext(source, { filename: `made-${n}.js` })(witnesses[n % 3], now() + 2);
  }
}

function worker() {
  const thread = new threads.Worker(__filename, { workerData: [milliseconds, "inThread"] });
  return new Promise(resolve => thread.on("message", resolve)).then(() => thread.unref());
}

// It stays, since its names go with its heap.
function inThread() {
  spin();
  setImmediate(() => threads.parentPort.on("message", () => {}).postMessage("done"));
}

// (func (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
function assembly() {
  const bytes = "0061736d0100000001050160017f0003020100070501016600000a10010e0003402000" +
                "41016b22000d000b0b";
  const { f } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(bytes, "hex"))).exports;
  while (now() < deadline) f(1e6);
}

function announce() {
  fs.writeSync(1, "ready\n");
}

function done() {
  fs.writeSync(1, "done\n");
}

function pause() {
  fs.readSync(0, Buffer.alloc(1));
}

const scenarios = { steady, inlined, callback, reenter, deep, abyss, search, größe, handler, made,
                    worker, inThread, assembly, abandon, announce, done, pause };

async function main() {
  await null;
  for (const name of names) {
    if (!isNaN(name)) {
      milliseconds = Number(name);
      continue;
    }
    settle();
    deadline = now() + milliseconds;
    await scenarios[name]();
  }
}

main();
