
// The timeline: one lane for each sort of event, over a shared axis.
{
  const LEFT = 128, GAP = 14, AXIS = 20, NEAR_PIXELS = 4;
  const {timeline, totals} = report;
  const compiled = timeline.compilations.filter(event => !event.from_cache);
  const cached = timeline.compilations.filter(event => event.from_cache);

  const shape = (tag, attributes, text = "") => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
    node.textContent = text;
    return node;
  };

  /** One path for many bars, each `[from, to, top, bottom]` in milliseconds and in shares of the lane's height. */
  const bars = (scale, kind, list) => {
    const outline = ([from, to, top, bottom]) =>
      `M${scale.x(from)} ${scale.y(top)}H${Math.max(scale.x(to), scale.x(from) + 1.2)}V${scale.y(bottom)}H${scale.x(from)}Z`;
    return shape("path", {d: list.map(outline).join(""), fill: colour(kind)});
  };

  /** The number of events in each slice of time, as bars. */
  const histogram = (scale, kind, times) => {
    const counts = new Map(), width = report.wall_ms / 200;
    times.map(time => Math.floor(time / width)).forEach(slice => counts.set(slice, (counts.get(slice) ?? 0) + 1));
    const most = Math.max(...counts.values());
    return [bars(scale, kind, [...counts].map(([slice, count]) => [slice * width, (slice + 0.85) * width, 0.15 + 0.85 * count / most, 0]))];
  };

  const describeNear = (events, timeOf, words) => (ms, reach) => {
    const near = events.filter(event => Math.abs(timeOf(event) - ms) <= reach);
    return near.length ? [...near.slice(0, 6).map(words), near.length > 6 && `and ${number(near.length - 6)} more`] : null;
  };

  // Slices are joined until each has enough samples to show a mix.
  const joined = Math.max(1, Math.min(Math.ceil(12 * timeline.slices.length / allSamples), Math.ceil(timeline.slices.length / 24)));
  const stepMs = joined * timeline.slice_ms, steps = [];
  timeline.slices.forEach((slice, index) => {
    const step = steps[Math.floor(index / joined)] ??= slice.map(() => 0);
    slice.forEach((count, kind) => { step[kind] += count; });
  });

  const longestCompilation = compiled.reduce((most, event) => Math.max(most, event.ms), 0.001);
  const heap = [
    [0, 0, timeline.collections[0]?.after.committed_bytes ?? timeline.final_heap.committed_bytes],
    ...timeline.collections.flatMap(({end_ms, ms, bytes_before, after}) => [
      [end_ms - ms, bytes_before, after.committed_bytes], [end_ms, after.used_bytes, after.committed_bytes],
    ]),
    [report.wall_ms, timeline.final_heap.used_bytes, timeline.final_heap.committed_bytes],
  ];
  const pauseWords = event => `${event.kind} collection (${event.cause}), ${duration(event.ms)}: `
    + `${bytes(event.bytes_before)} to ${bytes(event.after.used_bytes)}, of ${bytes(event.after.committed_bytes)} committed`;
  const describePauses = describeNear(timeline.collections, event => event.end_ms - event.ms / 2, pauseWords);

  const lanes = [{
    name: "Processor", note: counted(sum(report.samples), "sample"), height: 72,
    draw(scale) {
      const most = Math.max(1, ...steps.map(sum));
      return report.kinds.map((kind, index) => bars(scale, kind, steps.flatMap((step, at) => step[index] ? [
        [at * stepMs, Math.min((at + 0.94) * stepMs, report.wall_ms), sum(step.slice(0, index + 1)) / most, sum(step.slice(0, index)) / most],
      ] : [])));
    },
    describe(ms) {
      const step = steps[Math.floor(ms / stepMs)];
      return step && sum(step) ? [`Around ${duration(ms)}`, kindShares(step)] : null;
    },
  }, {
    name: "Compilations", note: compiled.length ? `up to ${duration(longestCompilation)}` : "none", height: 34,
    draw: scale => ["optimized", "quick"].map(tier => bars(scale, tier === "quick" ? tier : "compiler", compiled.filter(event => event.tier === tier)
      .map(event => [event.end_ms - event.ms, event.end_ms, 0.1 + 0.9 * Math.sqrt(event.ms / longestCompilation), 0]))),
    describe: describeNear(compiled.toSorted((a, b) => b.ms - a.ms), event => event.end_ms - event.ms / 2, event =>
      `${shortName(event.method)}${event.is_loop ? ", a loop" : ""}: ${event.failure ?? KIND_NAMES[event.tier].toLowerCase()}, ${duration(event.ms)}`),
  }, {
    name: "Cache hits", note: number(totals.cache_hits), height: 28,
    draw: scale => histogram(scale, "optimized", cached.map(event => event.end_ms)),
    describe: describeNear(cached, event => event.end_ms, event => shortName(event.method)),
  }, {
    name: "Deoptimizations", note: number(totals.deoptimizations), height: 28,
    draw: scale => histogram(scale, "interpreted", timeline.deoptimizations.map(event => event.at_ms)),
    describe: describeNear(timeline.deoptimizations, event => event.at_ms, event =>
      `${shortName(event.method)}: ${event.reason}${event.place ? ` at ${placeName(event.place)}` : ""}`),
  }, {
    name: "Collections", note: totals.collections ? `up to ${duration(totals.longest_pause_ms)}` : "none", height: 28,
    draw: scale => [bars(scale, "collector", timeline.collections.map(event =>
      [event.end_ms - event.ms, event.end_ms, 0.1 + 0.9 * event.ms / (totals.longest_pause_ms || 1), 0]))],
    describe: describePauses,
  }, {
    name: "Heap in use", note: `up to ${bytes(totals.peak_heap_bytes)}`, height: 56,
    draw(scale) {
      const line = heap.map(([ms, used]) => `${scale.x(ms)} ${scale.y(used / (totals.peak_heap_bytes || 1))}`).join("L");
      return [
        shape("path", {d: `M${line}V${scale.y(0)}Z`, fill: colour("accent"), opacity: 0.14}),
        shape("path", {d: `M${line}`, fill: "none", stroke: colour("accent"), "stroke-width": 1.3}),
      ];
    },
    describe: describePauses,
  }];

  const draw = () => {
    const width = Math.max(320, byId("timeline").clientWidth - 32), height = sum(lanes.map(lane => lane.height + GAP)) - GAP + AXIS;
    const picture = shape("svg", {width, height, role: "img", "aria-label": "Timeline of the run"});
    const msPerPixel = report.wall_ms / (width - LEFT), x = ms => +(LEFT + Math.max(0, ms) / msPerPixel).toFixed(1);
    const decade = 10 ** Math.floor(Math.log10(90 * msPerPixel));
    const tick = decade * [1, 2, 5, 10].find(factor => factor * decade >= 90 * msPerPixel);
    for (let ms = 0; x(ms) < width - 24; ms += tick) {
      picture.append(shape("path", {d: `M${x(ms)} 0V${height - AXIS + 4}`, stroke: colour("line")}));
      picture.append(shape("text", {x: x(ms), y: height - 2, "text-anchor": "middle"}, ms ? duration(ms) : "0"));
    }
    let top = 0;
    for (const lane of lanes) {
      const bottom = lane.bottom = top + lane.height, middle = top + lane.height / 2;
      picture.append(
        shape("text", {class: "lane", y: middle - 2}, lane.name), shape("text", {y: middle + 12}, lane.note),
        shape("path", {d: `M${LEFT} ${bottom + 0.5}H${width}`, stroke: colour("line")}),
        ...lane.draw({x, y: share => +(bottom - share * lane.height).toFixed(1)}));
      top = bottom + GAP;
    }
    explainOnHover(picture, event => {
      const box = picture.getBoundingClientRect(), ms = (event.clientX - box.left - LEFT) * msPerPixel;
      return ms >= 0 && lanes.find(lane => event.clientY - box.top <= lane.bottom + GAP / 2)?.describe(ms, NEAR_PIXELS * msPerPixel);
    });
    const lost = totals.events_left_out;
    fill(byId("timeline"), [picture, lost > 0 && element("p.hint", `${counted(lost, "later event")} did not fit.`)]);
  };
  draw();
  addEventListener("resize", draw);
}
