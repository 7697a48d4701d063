// The list of findings, their overlays, and the boxes that the reviewer draws.

const findings = (() => {
  const SVG = "http://www.w3.org/2000/svg";
  const study = one("#study");
  const cards = () => all("#findings .finding");
  const selected = () => one("#findings .selected");
  const outlineOf = (card) => one(`#hanging .exam:not(.earlier) .pixels [data-mark="${card.dataset.mark}"]`);

  function select(card) {
    if (!card) return;
    for (const element of all("[data-mark]", study)) {
      element.classList.toggle("selected", element.dataset.mark === card.dataset.mark);
    }
    viewer.setWindow("crop");
    if (outlineOf(card)) viewer.reveal(outlineOf(card));
    card.scrollIntoView({ block: "nearest" });
    one("#details").scrollTop = 0;
  }

  function rectangle(plane, [x, y, width, height]) {
    const box = document.createElementNS(SVG, "rect");
    for (const [name, value] of Object.entries({ x, y, width, height, class: "overlay drawn" })) box.setAttribute(name, value);
    return one(".pixels", plane).appendChild(box);
  }

  // A confirmed label that no finding of this report has is the reviewer's own box, whatever it once was.
  function showLabels() {
    if (!one("#findings")) return;
    for (const element of all(".drawn[data-label]", study)) {
      if (labels.opinion(element.dataset.label) !== "confirmed") element.remove();
    }
    for (const [key, { opinion, type }] of labels.current()) {
      const [image, frame, ...box] = key.split(",");
      const plane = one(`[data-image="${image}"] [data-frame="${frame}"]`, study);
      if (opinion !== "confirmed" || !plane || one(`[data-label="${key}"]`, study)) continue;
      Object.assign(rectangle(plane, box).dataset, { label: key, mark: key });
      if (plane.closest(".earlier")) continue;
      const [card, detail] = one("#drawn-finding").content.cloneNode(true).children;
      for (const part of [card, detail]) Object.assign(part.dataset, { label: key, mark: key });
      one(".number", card).textContent = "+";
      one(".what", card).textContent = `Your box on ${plane.closest(".panel").dataset.name}`;
      one("select", detail).value = type;
      one("#findings").append(card);
      one("#details").append(detail);
    }
    for (const element of all("[data-label]", study)) element.dataset.opinion = labels.opinion(element.dataset.label);
    for (const card of cards()) {
      const { mark, opinion } = card.dataset;
      const detail = one(`#details > [data-mark="${mark}"]`);
      one(".opinion", card).textContent = one("select", detail)?.value ?? opinion;
      one("[data-action=confirm]", detail)?.setAttribute("aria-pressed", opinion === "confirmed");
      one("[data-action=reject]", detail).setAttribute("aria-pressed", opinion === "rejected");
    }
  }

  function judge(opinion) {
    const card = selected();
    if (!card) return;
    const key = card.dataset.label;
    if (!card.matches(".drawn")) {
      labels.set(key, { opinion: labels.opinion(key) === opinion ? "" : opinion, type: card.dataset.type, study: study.dataset.key });
    } else if (opinion === "rejected") {
      const before = card.previousElementSibling;
      labels.set(key, { opinion: "" });
      select(before);
    }
  }

  function setDrawing(on) {
    document.body.classList.toggle("drawing", on);
    one("[data-action=draw]")?.setAttribute("aria-pressed", on);
  }

  // The plane's own matrix leads back to the file's pixels, whatever flip, stretch and zoom it is shown with.
  function draw(start, plane) {
    const pixels = one(".pixels", plane);
    const corner = (event) => {
      const { x, y } = viewer.under(event, pixels);
      const inside = (value, size) => Math.min(Math.max(Math.round(value), 0), Number(size));
      return [inside(x, plane.dataset.columns), inside(y, plane.dataset.rows)];
    };
    const [left, top] = corner(start);
    const boxTo = (event) => {
      const [x, y] = corner(event);
      return [Math.min(x, left), Math.min(y, top), Math.abs(x - left), Math.abs(y - top)];
    };
    const rubOut = () => one("rect:not([data-label])", pixels)?.remove();
    viewer.drag(
      (event) => (rubOut(), rectangle(plane, boxTo(event))),
      (event) => {
        rubOut();
        const box = boxTo(event);
        const moved = Math.min(Math.abs(event.clientX - start.clientX), Math.abs(event.clientY - start.clientY));
        if (moved < 4 || Math.min(box[2], box[3]) < 2 || !document.body.classList.contains("drawing")) return;
        const key = [plane.closest(".panel").dataset.image, plane.dataset.frame, ...box].join(",");
        labels.set(key, { opinion: "confirmed", type: "mass", study: study.dataset.key });
        setDrawing(false);
        select(one(`#findings [data-label="${key}"]`));
      },
    );
  }

  function showOverlays(origins, on) {
    for (const origin of origins) document.body.classList.toggle(`no-${origin}`, !on);
    for (const origin of ["detections", "marks"]) {
      one(`[data-action=${origin}]`).setAttribute("aria-pressed", !document.body.classList.contains(`no-${origin}`));
    }
  }

  study.addEventListener("pointerdown", (event) => {
    const plane = event.target.closest("svg")?.closest(".exam:not(.earlier) .panel")?.querySelector(".plane.front");
    const drawing = document.body.classList.contains("drawing") && event.button === 0 && !event.shiftKey;
    if (drawing && plane && one("image", plane)) draw(event, plane);
  });
  study.addEventListener("click", ({ target }) => {
    const mark = target.closest("#hanging .overlay, .summary")?.closest("[data-mark]").dataset.mark;
    if (mark && mark !== selected()?.dataset.mark) select(one(`#findings [data-mark="${mark}"]`));
  });
  study.addEventListener("change", ({ target }) => {
    if (target.matches("select")) labels.set(target.closest(".detail").dataset.label, { type: target.value });
  });
  addEventListener("labelled", showLabels);

  return {
    judge,
    setDrawing,
    start() {
      setDrawing(false);
      showOverlays([], true);
      showLabels();
      select(cards()[0]);
    },
    step: (step) => select(cards()[selected() ? cards().indexOf(selected()) + step : 0]),
    zoom: () => selected() && outlineOf(selected()) && viewer.reveal(outlineOf(selected()), true),
    toggle: (...origins) => showOverlays(origins, origins.every((origin) => document.body.classList.contains(`no-${origin}`))),
  };
})();
