/* Turns a plan's image into a graph that pans, zooms, shows a step's rows and fills with progress.
   Only the rows need a kernel. plan.py calls it with a name for the element, having joined its lines,
   so it has block comments only. */
function (name) {
  if (customElements.get(name)) return;

  const [SMALLEST, SMALLEST_AT_FIRST, LARGEST, STEP] = [0.05, 0.8, 3, 1.25];
  const TALLEST = 600; /* A graph that is only a little taller shows whole. */
  const SKELETON = `
    <div class="sb-tools" role="group" aria-label="Plan">
      <button data-act="out" aria-label="Zoom out">−</button>
      <button data-act="in" aria-label="Zoom in">+</button>
      <button data-act="fit">Fit</button>
      <button data-act="save">Save SVG</button>
    </div>
    <div class="sb-panes">
      <div class="sb-window"></div>
      <div class="sb-inspector" role="region" aria-label="The chosen step" hidden></div>
    </div>`;
  const FINDS = { failed: "failed", warned: "with a warning", python: "in Python" };

  /* By plan, so that an output which is drawn anew looks as the user left it. */
  const views = new Map();
  const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
  const everyOf = (tag, plan) => document.querySelectorAll(`${tag}[data-plan="${plan}"]`);
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  class Graph extends HTMLElement {
    connectedCallback() {
      const plan = this.dataset.plan;
      if (!views.has(plan)) views.set(plan, { x: 0, y: 0 });
      this.view = views.get(plan);
      if (!this.svg) this.build();
      /* An output has no size while it is hidden, and then loses its scroll position. */
      this.sizes = new ResizeObserver(() => requestAnimationFrame(() => this.restore()));
      this.sizes.observe(this.root);
      for (const beacon of everyOf(`${name}-beacon`, plan)) this.fill(beacon);
    }

    disconnectedCallback() {
      this.sizes?.disconnect();
    }

    build() {
      const text = atob(this.querySelector("img").src.split(",")[1]);
      const xml = new TextDecoder().decode(Uint8Array.from(text, (char) => char.charCodeAt(0)));
      this.root = this.querySelector(".sb-viewer");
      this.root.replaceChildren(this.root.querySelector(".sb-static")); /* It may be a clone. */
      this.root.classList.add("sb-live");
      this.root.insertAdjacentHTML("beforeend", SKELETON);
      this.pane = this.querySelector(".sb-window");
      this.inspector = this.querySelector(".sb-inspector");
      this.items = this.querySelectorAll(".sb-item");
      this.svg = new DOMParser().parseFromString(xml, "image/svg+xml").documentElement;
      this.pane.append(this.svg);
      this.size = this.svg.viewBox.baseVal;
      this.closest(".sb-section").style.flexBasis = `${this.size.width * 0.9}px`;
      this.steps = [...this.svg.querySelectorAll(".sb-step")];
      this.steps.forEach((step, place) => {
        step.setAttribute("role", "button");
        step.setAttribute("tabindex", place ? -1 : 0);
      });
      this.offerFinds();
      this.choose(this.view.chosen);
      this.root.addEventListener("click", (event) => this.onClick(event));
      this.root.addEventListener("keydown", (event) => this.onKey(event));
      this.pane.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
      this.pane.addEventListener("pointerdown", (event) => this.onPress(event));
      this.pane.addEventListener("scroll", () => {
        if (this.pane.clientWidth) Object.assign(this.view, { x: this.pane.scrollLeft, y: this.pane.scrollTop });
      });
    }

    offerFinds() {
      for (const [kind, words] of Object.entries(FINDS)) {
        const count = this.svg.querySelectorAll(`.sb-${kind}`).length;
        const button = make("button", { textContent: `${count} ${words}`, title: "Go to the next" });
        button.dataset.find = kind;
        if (count) this.querySelector(".sb-tools").append(button);
      }
    }

    /* The window keeps its size at any zoom, so that the page does not jump. */
    restore() {
      const room = this.root.clientWidth - 16;
      if (room <= 0) return;
      const first = clamp(room / this.size.width, SMALLEST_AT_FIRST, 1);
      const height = this.size.height * first;
      this.pane.style.width = `${this.size.width * first + 16}px`;
      this.pane.style.height = `${(height > TALLEST * 1.25 ? TALLEST : height) + 16}px`;
      this.resize(this.view.scale ?? first);
      this.pane.scrollTo(this.view.x, this.view.y);
      if (!this.view.seen) this.reveal(this.svg.querySelector(".sb-failed") ?? this.steps[0]);
      this.view.seen = true;
    }

    resize(scale) {
      this.scale = scale;
      this.svg.style.width = `${this.size.width * scale}px`;
      const { scrollWidth, clientWidth, scrollHeight, clientHeight } = this.pane;
      this.pane.classList.toggle("sb-pans", scrollWidth > clientWidth || scrollHeight > clientHeight);
    }

    /* The point under (x, y) stays where it is. */
    zoom(factor, x, y) {
      const pane = this.pane.getBoundingClientRect();
      [x, y] = [x ?? pane.x + pane.width / 2, y ?? pane.y + pane.height / 2];
      const before = this.svg.getBoundingClientRect();
      this.resize((this.view.scale = clamp(this.scale * factor, SMALLEST, LARGEST)));
      const after = this.svg.getBoundingClientRect();
      const grown = after.width / before.width;
      this.pane.scrollBy(after.x + (x - before.x) * grown - x, after.y + (y - before.y) * grown - y);
    }

    /* All of the graph or, if that is what shows, the first size again. */
    fit() {
      const { offsetWidth, offsetHeight } = this.pane;
      const all = Math.min((offsetWidth - 16) / this.size.width, (offsetHeight - 16) / this.size.height);
      if (Math.abs(all - this.scale) > 0.001) return this.zoom(all / this.scale);
      delete this.view.scale;
      this.restore();
    }

    reveal(step) {
      const [pane, card] = [this.pane, step].map((each) => each.getBoundingClientRect());
      const wideOf = card.left < pane.left || card.right > pane.right;
      const highOf = card.top < pane.top || card.bottom > pane.bottom;
      this.pane.scrollBy(
        wideOf ? card.x - pane.x - Math.max(8, (pane.width - card.width) / 2) : 0,
        highOf ? card.y - pane.y - (pane.height - card.height) / 2 : 0,
      );
    }

    choose(place) {
      this.view.chosen = place;
      this.steps.forEach((step, each) => step.setAttribute("aria-pressed", each === place));
      this.inspector.hidden = place === undefined;
      if (place === undefined) return;
      const [label, body] = this.items[place].children;
      const close = make("button", { textContent: "✕", ariaLabel: "Close" });
      close.dataset.act = "close";
      const title = make("div", { className: "sb-code", textContent: label.textContent });
      this.inspector.replaceChildren(close, title, body.cloneNode(true));
      const slot = this.inspector.querySelector(".sb-rows");
      const show = (html) => {
        if (!slot.isConnected) return;
        slot.outerHTML = html;
        this.revealAdded();
      };
      /* The cell's run panel answers, if its kernel lives. What it shows here is not saved. */
      if (slot) document.dispatchEvent(new CustomEvent("sb-rows", { detail: { plan: this.dataset.plan, place, show } }));
      this.revealAdded();
    }

    revealAdded() {
      const rows = this.inspector.querySelector(".sb-table .sb-scroll");
      const added = [...(rows?.querySelectorAll("th.sb-added") ?? [])].pop();
      if (added) rows.scrollLeft = added.offsetLeft + added.offsetWidth - rows.clientWidth;
    }

    /* One step at a time takes Tab, so that it does not take sixty presses to get past. */
    focusOn(place) {
      this.steps.forEach((step, each) => step.setAttribute("tabindex", each === place ? 0 : -1));
      this.steps[place].focus({ preventScroll: true });
      this.reveal(this.steps[place]);
    }

    close() {
      if (this.view.chosen !== undefined) this.focusOn(this.view.chosen);
      this.choose(undefined);
    }

    find(kind) {
      const found = this.steps.flatMap((step, place) => (step.matches(`.sb-${kind}`) ? [place] : []));
      this.choose(found.find((place) => place > (this.view.chosen ?? -1)) ?? found[0]);
      this.reveal(this.steps[this.view.chosen]);
    }

    save() {
      const copy = this.svg.cloneNode(true);
      copy.removeAttribute("style");
      const file = new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
      const link = make("a", { href: URL.createObjectURL(file), download: "plan.svg", hidden: true });
      document.body.append(link); /* VS Code hears only the clicks that reach its document. */
      link.click();
      link.remove();
      setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    }

    fill(beacon) {
      JSON.parse(beacon.dataset.marks).forEach(([state, share, rows], place) => {
        const part = (css) => this.steps[place].querySelector(css);
        this.steps[place].dataset.run = state;
        part(".sb-fill").setAttribute("width", share * part(".sb-card").getAttribute("width"));
        part(".sb-full").textContent = rows || part(".sb-full").dataset.estimate;
        part(".sb-full").classList.toggle("sb-true", Boolean(rows));
      });
    }

    act(action) {
      if (action === "in" || action === "out") this.zoom(action === "in" ? STEP : 1 / STEP);
      else this[action]();
    }

    onClick({ target }) {
      const { act, find } = target.closest("button")?.dataset ?? {};
      const place = this.steps.indexOf(target.closest(".sb-step"));
      if (act) this.act(act);
      else if (find) this.find(find);
      else if (place >= 0) this.toggle(place);
    }

    toggle(place) {
      this.choose(place === this.view.chosen ? undefined : place);
      this.focusOn(place);
      this.inspector.scrollIntoView({ block: "nearest" });
    }

    onKey(event) {
      const { key, target } = event;
      if (event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && key !== "+")) return;
      const place = this.steps.indexOf(target);
      const last = this.steps.length - 1;
      const moves = { ArrowUp: place - 1, ArrowLeft: place - 1, ArrowDown: place + 1, ArrowRight: place + 1, Home: 0, End: last };
      const action = { "+": "in", "=": "in", "-": "out", 0: "fit", Escape: "close" }[key];
      const presses = key === "Enter" || key === " ";
      if (action) this.act(action);
      else if (place >= 0 && presses) this.toggle(place);
      else if (place >= 0 && key in moves) {
        const next = clamp(moves[key], 0, last);
        if (this.view.chosen !== undefined) this.choose(next);
        this.focusOn(next);
      } else if (presses && target.matches("button, summary")) target.click();
      else return;
      event.preventDefault();
      event.stopPropagation(); /* The notebook has its own uses for these keys. */
    }

    onWheel(event) {
      if (!event.ctrlKey && !event.metaKey) return; /* A pinch on a touchpad sets ctrlKey. */
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY, -25, 25) / 120), event.clientX, event.clientY);
    }

    /* A finger scrolls the window by itself. Once captured, a drag ends in no click on a step. */
    onPress(press) {
      if (press.pointerType !== "mouse" || press.button || !this.svg.contains(press.target)) return;
      const { scrollLeft, scrollTop } = this.pane;
      this.pane.onpointermove = (move) => {
        const [x, y] = [move.clientX - press.clientX, move.clientY - press.clientY];
        if (!move.buttons) this.pane.onpointermove = null;
        else if (Math.hypot(x, y) > 4 || this.pane.hasPointerCapture(press.pointerId)) {
          this.pane.setPointerCapture(press.pointerId);
          this.pane.scrollTo(scrollLeft - x, scrollTop - y);
        }
      };
    }
  }

  class Beacon extends HTMLElement {
    connectedCallback() {
      for (const graph of everyOf(name, this.dataset.plan)) if (graph.svg) graph.fill(this);
    }
  }

  const define = () => {
    if (customElements.get(name)) return;
    customElements.define(name, Graph);
    customElements.define(`${name}-beacon`, Beacon);
  };
  /* In an exported page, later graphs are still being parsed. */
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", define);
  else define();
}
