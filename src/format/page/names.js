/* Shortens long names so that what tells them apart is left. In C++ that is mostly their end. */
/* exported fitName, tellApart */
"use strict";

const ELLIPSIS = "\u2026";
/* A C++ or Rust scope, a folder of a Go package, or a Java package. */
const OUTER_SCOPE = /^.+?::(?=.)|^[\w.-]+\/(?=[\w-]+[./])|^(?:[a-z]\w*\.)+(?=[A-Z][\w$]*\.)/;

/* Empties the brackets of templates and parameters. Rust's "<Type as Trait>::f" keeps its first. */
function withoutArguments(name) {
	if (!/::|\w</.test(name))
		return name;
	let short = "", depth = 0;
	for (const { 0: piece, index } of name.matchAll(/operator(?:\(\)|[<>=-]+)|->|[<>()]|\w+|./gu)) {
		if (depth && (piece === ">" || piece === ")"))
			depth--;
		if (!depth)
			short += piece;
		if (index && (piece === "<" || piece === "(") && !depth++ && name[index + 1] !== ")")
			short += ELLIPSIS;
	}
	return short;
}

/* Gives up arguments, and then scopes from the outermost, until it fits or none is left. */
function shorten(name, room) {
	if (name.length <= room || name.startsWith("["))
		return name;
	const whole = withoutArguments(name);
	let rest = whole;
	while (rest.length + (rest !== whole) > room && OUTER_SCOPE.test(rest))
		rest = rest.replace(OUTER_SCOPE, "");
	return rest === whole ? whole : ELLIPSIS + rest;
}

/* At most `room` characters. */
function fitName(name, room) {
	const short = shorten(name, room);
	return short.length > room ? short.slice(0, room - 1) + ELLIPSIS : short;
}

/* For frames that would read the same: the words of each that not all have, or what else differs. */
function differences(frames) {
	const words = frames.map(({ name }) => new Set(name.match(/\w+|[*&]+/g)));
	const common = new Set([...words[0]].filter(word => words.every(set => set.has(word))));
	const own = words.map(set => [...set].filter(word => !common.has(word)).join(" "));
	if (new Set(own).size === frames.length)
		return own;
	const first = frames[0].name;
	if (frames.every(({ name }) => name === first))
		return frames.map(({ module }) => module);
	let shared = 0;
	while (frames.every(({ name }) => name[shared] === first[shared]))
		shared++;
	return frames.map(({ name }) => ELLIPSIS + name.slice(Math.max(shared - 8, 0)));
}

/* A short name for each frame, with a `difference` where another has the same. */
function tellApart(frames, room) {
	const labels = frames.map(frame => ({ frame, short: shorten(frame.name, room), difference: "" }));
	const alike = new Map(labels.map(({ short }) => [short, []]));
	for (const label of labels)
		alike.get(label.short).push(label);
	for (const group of alike.values())
		if (group.length > 1)
			differences(group.map(({ frame }) => frame)).forEach((text, index) => (group[index].difference = text));
	return labels;
}
