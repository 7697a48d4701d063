// The hanging: its layout, zoom, window and frames. Lengths are millimetres, or pixels where there is no spacing.

const viewer = (() => {
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const extent = (panel) => [Number(panel.dataset.width), Number(panel.dataset.height)];
  const panels = () => all("#hanging .panel[data-image]").filter((panel) => panel.offsetParent);
  // Views of one modality share a scale and move together, unless their size is unknown.
  const kin = (panel) => panel.dataset.scale || panel;
  const windows = { views: {}, crop: {} };
  const MARGIN = 1.06;
  let cameras = new Map(); // kin -> {fit, zoom, across, down}; `across` runs away from the chest wall
  let earlier = 0;
  let inverted = false;

  // Tries every grid, with an earlier study below or beside, and takes the one that shows the breasts largest.
  function arrange() {
    const hanging = one("#hanging");
    if (!hanging?.offsetParent) return;
    const exams = all(".exam", hanging).filter((exam) => !exam.hidden);
    const groups = exams.map((exam) => all(".group", exam).filter((group) => !group.hidden));
    const most = Math.max(1, ...groups.map((own) => own.length));
    const slots = Math.max(1, ...groups.flat().map((group) => group.children.length));
    const shape = Math.max(0.3, ...panels().map((panel) => extent(panel)[0] / extent(panel)[1]));
    let best = { height: 0 };
    for (const beside of [exams.length, 1]) {
      for (let columns = most; columns >= 1; columns--) {
        const rows = (Math.ceil(most / columns) * exams.length) / beside;
        const height = Math.min(hanging.clientHeight / rows, hanging.clientWidth / (columns * beside * slots * shape));
        if (height > best.height * 1.02) best = { height, beside, columns };
      }
    }
    hanging.style.setProperty("--exams", best.beside);
    hanging.style.setProperty("--groups", best.columns);
    for (const camera of cameras.values()) camera.fit = Infinity;
    for (const panel of panels()) {
      if (!cameras.has(kin(panel))) cameras.set(kin(panel), { fit: Infinity, zoom: 1, across: 0, down: 0 });
      const camera = cameras.get(kin(panel));
      const [width, height] = extent(panel);
      camera.fit = Math.min(camera.fit, panel.clientWidth / width / MARGIN, panel.clientHeight / height / MARGIN);
    }
    show();
  }

  function field(panel) {
    const { fit, zoom, across, down } = cameras.get(kin(panel));
    const scale = fit * zoom;
    const [width, height] = [panel.clientWidth / scale, panel.clientHeight / scale];
    const spare = extent(panel)[0] - width;
    const x = { left: across, right: spare - across }[panel.dataset.wall] ?? spare / 2 + across;
    return { x, y: (extent(panel)[1] - height) / 2 + down, width, height, scale };
  }

  function show() {
    for (const panel of panels()) {
      const { x, y, width, height, scale } = field(panel);
      one("svg", panel).setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
      panel.style.setProperty("--pixel", `${1 / scale}px`);
      const ruler = one(".ruler", panel);
      if (ruler) {
        const length = [50, 20, 10, 5, 2, 1].find((mm) => mm * scale <= 110) ?? 0.5;
        ruler.style.width = `${length * scale}px`;
        ruler.textContent = `${length} mm`;
      }
    }
  }

  // Zooms, and moves the tissue at `point` to a place in the panel, given as shares of its width and height.
  function look(panel, zoom, point, [right, below]) {
    const camera = cameras.get(kin(panel));
    camera.zoom = clamp(zoom, 1, 24);
    const { x, y, width, height } = field(panel);
    const [wide, high] = extent(panel);
    const sideways = (point.x - x - right * width) * (panel.dataset.wall === "right" ? -1 : 1);
    camera.across = camera.zoom > 1 ? clamp(camera.across + sideways, -wide, wide) : 0;
    camera.down = camera.zoom > 1 ? clamp(camera.down + point.y - y - below * height, -high / 2, high / 2) : 0;
    show();
  }

  const under = (event, element) =>
    new DOMPoint(event.clientX, event.clientY).matrixTransform(element.getScreenCTM().inverse());

  function place(event, panel) {
    const { left, top, width, height } = panel.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height];
  }

  function drag(move, finish) {
    const over = new AbortController();
    addEventListener("pointermove", move, over);
    addEventListener("pointercancel", () => over.abort(), over);
    addEventListener("pointerup", (event) => (over.abort(), finish?.(event)), over);
  }

  function setWindow(name, level = 0.5, width = 1) {
    const values = (windows[name] = { level: clamp(level, 0, 1), width: clamp(width, 0.05, 1.5) });
    const slope = (inverted ? -1 : 1) / values.width;
    for (const channel of all(`#window-${name} [type=linear]`)) {
      channel.setAttribute("slope", slope);
      channel.setAttribute("intercept", 0.5 - slope * values.level);
    }
    document.body.classList.toggle(`windowed-${name}`, slope !== 1 || values.level !== 0.5);
    document.body.classList.toggle("inverted", inverted);
    for (const slider of all(`[data-window=${name}] input`)) slider.value = values[slider.name];
  }

  function dragWindow(name, start) {
    const { level, width } = windows[name];
    drag((to) => setWindow(name, level + (to.clientY - start.clientY) / 500, width + (to.clientX - start.clientX) / 400));
  }

  function showPlane(plane) {
    if (!plane) return;
    const panel = plane.closest(".panel");
    const planes = all(".plane", panel);
    for (const other of planes) other.classList.toggle("front", other === plane);
    if (!one(".frames", panel)) return;
    one(".frames input", panel).value = planes.indexOf(plane);
    one(".frames output", panel).value = Number(plane.dataset.frame) + 1;
  }

  function isolate(group) {
    for (const other of all("#hanging .group")) other.hidden = false;
    for (const exam of group ? all("#hanging .exam") : []) {
      // An earlier study keeps the same projection, if it has that.
      const names = all(".panel", group).map((panel) => panel.dataset.name);
      const own = all(".group", exam);
      const alike = own.find((other) => all(".panel[data-name]", other).some(({ dataset }) => names.includes(dataset.name)));
      const kept = own.includes(group) ? group : alike;
      for (const other of own) other.hidden = Boolean(kept) && other !== kept;
    }
    arrange();
  }

  function showEarlier(number) {
    const exams = all("#hanging .earlier");
    earlier = number % (exams.length + 1);
    exams.forEach((exam, index) => (exam.hidden = index !== earlier));
    one("[data-action=earlier]")?.setAttribute("aria-pressed", earlier < exams.length);
    arrange();
  }

  function reset() {
    cameras = new Map();
    inverted = false;
    for (const name in windows) setWindow(name);
    isolate(null);
  }

  const study = one("#study");
  study.addEventListener("contextmenu", (event) => event.target.closest(".panel, .crop") && event.preventDefault());
  study.addEventListener("pointerdown", (event) => {
    const panel = event.target.closest("svg")?.closest(".panel");
    if (event.target.closest(".crop")) dragWindow("crop", event);
    else if (panel && (event.button === 2 || event.shiftKey)) dragWindow("views", event);
    else if (panel && !document.body.classList.contains("drawing")) {
      const held = under(event, one("svg", panel));
      drag((to) => look(panel, cameras.get(kin(panel)).zoom, held, place(to, panel)));
    }
  });
  study.addEventListener("wheel", (event) => {
    const panel = event.target.closest(".panel[data-image]");
    if (!panel) return;
    event.preventDefault();
    const zoom = cameras.get(kin(panel)).zoom * Math.exp(-clamp(event.deltaY, -120, 120) / 400);
    look(panel, zoom, under(event, one("svg", panel)), place(event, panel));
  }, { passive: false });
  study.addEventListener("dblclick", ({ target }) => {
    const group = target.closest("svg")?.closest(".group");
    if (group) isolate(one("#hanging .group[hidden]") ? null : group);
  });
  study.addEventListener("input", ({ target }) => {
    const name = target.closest("[data-window]")?.dataset.window;
    if (name) {
      const { level, width } = { ...windows[name], [target.name]: Number(target.value) };
      setWindow(name, level, width);
    } else if (target.closest(".frames")) showPlane(all(".plane", target.closest(".panel"))[target.value]);
  });
  new ResizeObserver(arrange).observe(study);

  return {
    under,
    drag,
    reset,
    setWindow,
    start() {
      for (const panel of all("#hanging .panel[data-image]")) {
        const planes = all(".plane", panel);
        showPlane(one(".overlay", panel)?.closest(".plane") ?? planes[planes.length >> 1]);
      }
      reset();
      showEarlier(0);
    },
    nextEarlier: () => showEarlier(earlier + 1),
    invert() {
      inverted = !inverted;
      for (const [name, { level, width }] of Object.entries(windows)) setWindow(name, level, width);
    },
    stepFrames(step) {
      for (const plane of all("#hanging .plane.front")) showPlane(step > 0 ? plane.nextElementSibling : plane.previousElementSibling);
    },
    // Brings an outline into sight. `toggle` zooms in on it, or out again; once zoomed in, the views follow.
    reveal(outline, toggle = false) {
      const panel = outline.closest(".panel");
      showPlane(outline.closest(".plane"));
      if (!panel.offsetParent) isolate(panel.closest(".group"));
      const { x, y, width, height } = outline.getBBox();
      const matrix = outline.parentElement.transform.baseVal[0].matrix;
      const centre = { x: (x + width / 2) * matrix.a + matrix.e, y: (y + height / 2) * matrix.d + matrix.f };
      const { zoom, fit } = cameras.get(kin(panel));
      const filling = Math.min(panel.clientWidth / Math.abs(width * matrix.a), panel.clientHeight / (height * matrix.d)) / fit;
      look(panel, toggle ? (zoom > 1 ? 1 : clamp(filling / 2, 1.5, 5)) : zoom, centre, [0.5, 0.5]);
    },
  };
})();
