/* Tells the time in the zone where the page was written, as its summary does. Times are milliseconds. */
/* exported Clock */
"use strict";

class Clock {
	constructor(zones) {
		this.zones = zones.map(([from, offset, name]) => ({ from, offset, name })).sort((a, b) => b.from - a.from);
	}

	zone(time) {
		return this.zones.find(({ from }) => from <= time) || this.zones[this.zones.length - 1];
	}

	/* "2026-01-02 03:10:00" */
	text(time) {
		return new Date(time + this.zone(time).offset).toISOString().slice(0, 19).replace("T", " ");
	}

	/* "2026-01-02 03:10:00 to 03:11:00 CET" */
	span(start, end) {
		const [from, to] = [this.text(start), this.text(end)];
		const [first, last] = [this.zone(start).name, this.zone(end).name];
		const sameDay = from.slice(0, 10) === to.slice(0, 10);
		return `${from}${first === last ? "" : " " + first} to ${sameDay ? to.slice(11) : to} ${last}`;
	}
}
