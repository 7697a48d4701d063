"use strict";
// The reviewer's labels. Each is an item of its own in localStorage, so that two tabs cannot undo each other's work.
// Its key is the start of its row in the manifest: image_id,frame,x,y,width,height.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const one = (selector, root = document) => root.querySelector(selector);

function raiseAlarm(text) {
  Object.assign(one("#alarm"), { textContent: text, hidden: false });
}

const labels = (() => {
  const lake = document.documentElement.dataset.lake;
  const prefix = `mammospark ${lake} `;
  const KEY = /^[0-9a-f]+(,-?\d+){5}$/;
  const TYPES = ["mass", "calcification", "distortion", "asymmetry"];
  const OPINIONS = ["confirmed", "rejected"];
  const known = new Map(); // key -> {opinion, type, study, saved}; `saved` is its row in the last manifest
  let fragile = false;

  function stored(action) {
    try {
      action();
    } catch {
      fragile = true;
      raiseAlarm("This browser does not keep your labels. Save them before you close or reload the page.");
    }
  }

  function read() {
    known.clear();
    for (const item of Object.keys(localStorage)) {
      const key = item.slice(prefix.length);
      if (item.startsWith(prefix) && KEY.test(key)) known.set(key, JSON.parse(localStorage.getItem(item)));
    }
  }

  function write(key, label) {
    // One that is taken back is remembered if it was ever saved, so that the next manifest can take it back too.
    if (label.opinion || label.saved) {
      known.set(key, label);
      stored(() => localStorage.setItem(prefix + key, JSON.stringify(label)));
    } else {
      known.delete(key);
      stored(() => localStorage.removeItem(prefix + key));
    }
  }

  // Every cell is a hash, a number or one of our own words, so none can be a formula, and none needs quoting.
  function row(key, { opinion, type }) {
    if (!OPINIONS.includes(opinion)) return `image://${key.split(",")[0]},,,,,,,reader,`;
    return `image://${key},${TYPES.includes(type) ? type : ""},reader,${opinion}`;
  }

  function manifest() {
    const image = (key) => key.split(",")[0];
    const labelled = new Set(current().map(([key]) => image(key)));
    const rows = [...known].filter(([key, label]) => label.opinion || !labelled.has(image(key)));
    const lines = [...new Set(rows.map(([key, label]) => row(key, label)))].sort();
    return ["image,frame,x,y,width,height,lesion_type,label_source,opinion", ...lines, ""].join("\r\n");
  }

  const current = () => [...known].filter(([, label]) => label.opinion);
  const unsaved = () => [...known].filter(([key, label]) => label.saved !== row(key, label)).length;
  const announce = () => dispatchEvent(new Event("labelled"));

  stored(read);
  addEventListener("storage", () => {
    if (!fragile) stored(read);
    announce();
  });
  addEventListener("beforeunload", (event) => fragile && unsaved() && event.preventDefault());
  addEventListener("labelled", () => {
    const count = current().length;
    const waiting = unsaved();
    one("#unsaved").textContent = known.size
      ? `${count} label${count === 1 ? "" : "s"}, ${waiting ? `${waiting} not saved` : "saved"}`
      : "";
    one("[data-action=save]").disabled = !known.size;
  });

  return {
    current,
    announce,
    opinion: (key) => known.get(key)?.opinion ?? "",
    set(key, change) {
      write(key, { ...known.get(key), ...change });
      announce();
    },
    save() {
      if (!known.size) return;
      const href = URL.createObjectURL(new Blob([manifest()], { type: "text/csv" }));
      Object.assign(document.createElement("a"), { href, download: `labels-${lake.slice(0, 8)}.csv` }).click();
      for (const [key, label] of known) write(key, { ...label, saved: row(key, label) });
      announce();
    },
  };
})();
