
// The flame graph. A frame is split into colours by the tiers in which it was seen.
{
  const ROW = 20, MIN_SHARE = 0.0015, PASSING_SHARE = 0.985;
  const view = byId("flame"), frames = new WeakMap();
  const root = {children: []};
  const nodes = report.flame.map(node => ({...node, total: sum(node.samples), children: []}));
  for (const node of nodes) {
    node.caller = nodes[node.parent] ?? root;
    node.caller.children.push(node);
  }
  // The VM's own activities have no stacks, and the bar above shows them.
  root.children = root.children.filter(node => report.methods[node.method].class || node.children.length);
  root.total = sum(root.children.map(node => node.total));
  [root, ...nodes].forEach(node => node.children.sort((a, b) => b.total - a.total));
  let focus = root, matches = null;

  const paint = node => {
    let end = 0;
    const stops = byKind(node.samples).map(([kind, count]) => `${colour(kind)} ${end}% ${end += 100 * count / node.total}%`);
    return `linear-gradient(90deg, ${stops})`;
  };

  const passesThrough = node => byId("fold").checked && node.caller !== root && node !== focus
    && node.children[0]?.total >= PASSING_SHARE * node.total && !matches?.[node.method];

  const draw = () => {
    const drawn = [];
    let rows = 0;
    const place = (node, folded, row, left, width) => {
      const label = shortName(node.method) + (folded.length ? ` +${folded.length}` : "");
      const frame = element(matches && !matches[node.method] ? "div.frame.faded" : "div.frame", width > 0.02 && label);
      styled(frame, {top: `${row * ROW}px`, left: `${100 * left}%`, width: `${100 * width}%`, background: paint(node)});
      frames.set(frame, {node, folded});
      drawn.push(frame);
      rows = Math.max(rows, row + 1);
    };
    const placeCallees = (caller, row, left) => {
      for (let node of caller.children.filter(child => child.total >= MIN_SHARE * focus.total)) {
        const folded = [], width = node.total / focus.total;
        for (; passesThrough(node); node = node.children[0]) folded.push(node);
        place(node, folded, row, left, node.total / focus.total);
        placeCallees(node, row + 1, left);
        left += width;
      }
    };
    // Above a frame that is zoomed into, its caller leads one step back.
    const trail = [focus.caller, focus].filter(node => node && node !== root);
    trail.forEach((node, row) => place(node, [], row, 0, 1));
    placeCallees(focus, trail.length, 0);
    fill(view, rows ? drawn : [element("p.muted", "The run was too short for any sample.")]);
    view.style.height = rows ? `${rows * ROW}px` : "";
    byId("unzoom").disabled = focus === root;
  };

  const zoom = node => {
    focus = node;
    draw();
    view.scrollTop = 0;
  };

  explainOnHover(view, event => {
    if (!frames.has(event.target)) return null;
    const {node, folded} = frames.get(event.target);
    const own = node.total - sum(node.children.map(child => child.total));
    const callers = folded.slice(-6).map(it => shortName(it.method)).join(" › ");
    return [
      longName(node.method),
      `${cost(node.total)}; ${percent(own / allSamples)} in its own lines`,
      kindShares(node.samples),
      callers && `Through ${folded.length > 6 ? "… › " : ""}${callers}`,
    ];
  });
  view.onclick = event => frames.has(event.target) && zoom(frames.get(event.target).node);
  byId("unzoom").onclick = () => zoom(root);
  byId("fold").onchange = draw;
  byId("search").oninput = () => {
    const text = byId("search").value.trim().toLowerCase();
    matches = text ? report.methods.map(method => `${method.class}.${method.name}`.toLowerCase().includes(text)) : null;
    const under = node => matches[node.method] ? node.total : sum(node.children.map(under));
    byId("matched").textContent = matches ? cost(under(root)) : "";
    draw();
  };
  draw();
}
