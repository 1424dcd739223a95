/* Amounts, shares and changes in words, as src/format/phrase.c has them. */
/* exported Measure, formatCount, formatPercent, formatChange, formatDuration */
"use strict";

const UNITS = new Map([
	["nanoseconds", [1000, ["ns", "\u00b5s", "ms", "s"]]],
	["bytes", [1024, ["B", "KiB", "MiB", "GiB"]]],
]);

function formatCount(value) {
	return Math.round(value).toLocaleString("en");
}

function formatAmount(value, unit) {
	const [step, names] = UNITS.get(unit) || [];
	if (!step || !value)
		return formatCount(value);
	let index = 0;
	for (; index < 3 && Math.abs(value) >= step - 0.5; index++)
		value /= step;
	const size = Math.abs(value);
	return value.toFixed(index ? (size < 99.95) + (size < 9.995) : 0) + names[index];
}

function formatDuration(nanoseconds) {
	const seconds = Math.round(nanoseconds / 1e9), minutes = Math.round(nanoseconds / 6e10);
	const pair = (count, large, small) => Math.floor(count / 60) + large + String(count % 60).padStart(2, "0") + small;
	if (seconds < 60)
		return formatAmount(nanoseconds, "nanoseconds");
	return seconds < 3600 ? pair(seconds, "m", "s") : pair(minutes, "h", "m");
}

function formatPercent(part, whole) {
	const percent = whole ? 100 * part / whole : 0;
	return percent.toFixed(percent && percent < 1 ? 2 : 1) + "%";
}

function formatChange({ before, after }) {
	if (!before)
		return after ? "new" : "";
	return (after >= before ? "+" : "\u2212") + formatPercent(Math.abs(after - before), before);
}

/* What the widths stand for, such as "cpu" in "nanoseconds". */
class Measure {
	constructor([name, unit, title, summary, busy], index) {
		Object.assign(this, { name, unit, title, summary, busy, index });
	}

	/* "1.25s" */
	amount(value) {
		return formatAmount(value, this.unit);
	}

	/* "1.25s of CPU" */
	quantity(value) {
		return `${this.amount(value)} ${this.unit === "count" ? "" : "of "}${this.title}`;
	}

	/* Of a value for each nanosecond: "1.25 CPUs" or "4.00MiB/s". */
	rate(value) {
		return this.unit === "nanoseconds" ? `${value.toFixed(2)} ${this.busy}` : `${this.amount(value * 1e9)}/s`;
	}
}
