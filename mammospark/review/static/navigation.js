// Routes and keys. It is all one page, since Firefox gives each file on disk a localStorage of its own.

const studyLoaded = (() => {
  const study = one("#study");
  const wanted = () => location.hash.match(/^#study-([0-9a-f]+)$/)?.[1];

  function showOnly(main) {
    for (const other of all("main")) other.hidden = other !== main;
    for (const link of all("#top nav a")) link.setAttribute("aria-current", link.hash === `#${main.id}`);
  }

  function route() {
    const row = worklist.rows.get(wanted());
    if (!row) {
      showOnly(all("main.sheet").find((main) => `#${main.id}` === location.hash) ?? one("#worklist"));
      study.replaceChildren();
      worklist.filter();
      worklist.point(worklist.neighbour(0));
      return;
    }
    worklist.point(row);
    const script = Object.assign(document.createElement("script"), { src: row.dataset.script });
    script.onload = () => script.remove();
    script.onerror = () => {
      raiseAlarm("This study's files are missing. Reload the page, and keep index.html beside its folder report-files.");
      location.hash = "worklist";
    };
    document.head.append(script);
  }

  const open = (row) => row && (location.hash = `study-${row.dataset.study}`);
  const everywhere = { save: labels.save, help: () => one("#help").showModal() };
  const inWorklist = {
    down: () => worklist.point(worklist.neighbour(1)),
    up: () => worklist.point(worklist.neighbour(-1)),
    open: () => open(worklist.neighbour(0)),
    search: () => one("#search").select(),
  };
  const inStudy = {
    down: () => findings.step(1),
    up: () => findings.step(-1),
    next: () => open(worklist.neighbour(1)),
    previous: () => open(worklist.neighbour(-1)),
    back: () => (document.body.classList.contains("drawing") ? findings.setDrawing(false) : (location.hash = "worklist")),
    confirm: () => findings.judge("confirmed"),
    reject: () => findings.judge("rejected"),
    draw: () => findings.setDrawing(!document.body.classList.contains("drawing")),
    overlays: () => findings.toggle("detections", "marks"),
    detections: () => findings.toggle("detections"),
    marks: () => findings.toggle("marks"),
    zoom: findings.zoom,
    earlier: viewer.nextEarlier,
    invert: viewer.invert,
    reset: viewer.reset,
    deeper: () => viewer.stepFrames(1),
    shallower: () => viewer.stepFrames(-1),
  };
  const KEYS = {
    arrowdown: "down", j: "down", arrowup: "up", k: "up", arrowright: "next", n: "next", arrowleft: "previous", p: "previous",
    enter: "open", escape: "back", "/": "search", "?": "help", s: "save", c: "confirm", x: "reject", b: "draw",
    o: "overlays", d: "detections", m: "marks", z: "zoom", e: "earlier", i: "invert", 0: "reset", ".": "deeper", ",": "shallower",
  };

  function action(name) {
    if (!study.hidden) return everywhere[name] ?? inStudy[name];
    if (!one("#worklist").hidden) return everywhere[name] ?? inWorklist[name];
    return everywhere[name] ?? (name === "back" ? inStudy.back : undefined);
  }

  addEventListener("keydown", (event) => {
    const name = KEYS[event.key.toLowerCase()];
    const { target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || one("#help").open) return;
    if (target.matches("#search")) {
      if (!["Enter", "Escape", "ArrowDown"].includes(event.key)) return;
      target.blur();
      worklist.point(worklist.visible()[0]);
      if (name !== "open") return event.preventDefault();
    } else if (target.matches("select, input") && event.key.startsWith("Arrow")) return;
    else if (name === "open" && target.matches("a, button")) return;
    if (!action(name)) return;
    event.preventDefault();
    // A key that is held down may run through findings, but may not flicker a label on and off.
    if (!event.repeat || !["confirm", "reject", "save"].includes(name)) action(name)();
  });
  addEventListener("click", (event) => {
    action(event.target.closest("[data-action]")?.dataset.action)?.();
    // After the mouse has used a control, the keys go back to the page.
    if (event.detail && document.activeElement.matches("a, button, [type=range], [type=radio]")) document.activeElement.blur();
  });
  addEventListener("change", ({ target }) => target.matches("select") && target.blur());
  addEventListener("hashchange", route);
  labels.announce();
  route();

  return (key, html) => {
    if (key !== wanted()) return;
    study.innerHTML = html; // rendered with every text escaped
    study.dataset.key = key;
    showOnly(study);
    const shown = worklist.visible();
    const at = shown.indexOf(worklist.rows.get(key));
    one("#position").textContent = at < 0 ? "" : `${at + 1} / ${shown.length}`;
    one("[data-action=previous]").disabled = !worklist.neighbour(-1);
    one("[data-action=next]").disabled = !worklist.neighbour(1);
    viewer.start();
    findings.start();
  };
})();
