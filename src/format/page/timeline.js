/* Sums each slice of time by service, for the strip. */
/* exported sumTimeline, sumMarked, rateOf */
"use strict";

const SERIES_COLOURS = 8;

/* A slice's value for each nanosecond of it: for CPU time, the number of busy CPUs. */
function rateOf(slice, value) {
	return value / (slice.duration || 1e9);
}

/*
 * For each owner, its series: that of its service or, if it has none or no other service is
 * shown, of its process. `filter` is the part of a view that chooses it.
 */
function seriesOfOwners(model, owners) {
	const services = new Set(model.owners.filter((owner, index) => !owners || owners[index]).map(owner => owner.service));
	const known = new Map();
	return model.owners.map(({ service, process }) => {
		const filter = service && (services.size > 1 || !process) ? { service, process: "" } : { service: "", process };
		const key = JSON.stringify(filter);
		if (!known.has(key))
			known.set(key, { name: filter.service || filter.process, filter, peak: 0, values: new Map() });
		return known.get(key);
	});
}

/*
 * `series` have a name, a colour and `values` by slice. Colours go to the highest peaks, not to the
 * largest sums, since a short burst is what people look for. The rest are one series, with no filter.
 */
function sumTimeline(model, measure, owners) {
	const ofOwner = seriesOfOwners(model, owners);
	const totals = new Float64Array(model.slices.length);
	model.forEachEntry(measure, owners, (stack, slice, owner, value) => {
		const series = ofOwner[owner], sum = (series.values.get(slice) || 0) + value;
		series.values.set(slice, sum);
		series.peak = Math.max(series.peak, rateOf(model.slices[slice], sum));
		totals[slice] += value;
	});
	const ranked = [...new Set(ofOwner)].filter(series => series.peak).sort((a, b) => b.peak - a.peak);
	const series = ranked.filter(({ name }) => name).slice(0, SERIES_COLOURS);
	series.forEach((one, index) => (one.colour = `series-${index}`));
	const others = { name: "others", colour: series.length ? "others" : "series-0", values: new Map() };
	for (const { values } of ranked.filter(one => !one.colour))
		values.forEach((value, slice) => others.values.set(slice, (others.values.get(slice) || 0) + value));
	return {
		series: others.values.size ? [...series, others] : series,
		totals,
		peak: model.times.reduce((peak, slice) => Math.max(peak, rateOf(slice, totals[slice.index])), 0),
	};
}

/* For each slice, the value of the stacks that Model.find() has found. */
function sumMarked(model, measure, owners, found) {
	const values = new Float64Array(model.slices.length);
	model.forEachEntry(measure, owners, (stack, slice, owner, value) => (values[slice] += found.stacks[stack] * value));
	return values;
}
