// The run panel. It draws the traits of scaldbook/notebook/panel.py, and sends it requests.

const REFRESH_MILLISECONDS = 3000;
const SKELETON = `
  <style class="sb-panel-hider"></style>
  <div class="sb-panel-further sb-panel-bar">
    <span class="sb-panel-further-status" aria-live="polite"></span>
    <button class="sb-panel-look" type="button"></button>
  </div>
  <div class="sb-panel-found"></div>
  <div class="sb-panel-head sb-panel-bar">
    <button class="sb-panel-run" type="button">
      <svg viewBox="0 0 10 10" aria-hidden="true"><path d="M1 0l8.5 5L1 10z"/></svg><span></span>
    </button>
    <div class="sb-panel-intent"><div class="sb-panel-deeds"></div><div class="sb-panel-where"></div></div>
  </div>
  <p class="sb-panel-earlier">An earlier run of this cell is still going. <code></code> shows it.</p>
  <div class="sb-panel-label"></div>
  <div class="sb-panel-outcome">
    <div class="sb-panel-bar">
      <div class="sb-panel-headline">
        <span class="sb-panel-icon" aria-hidden="true"></span>
        <span class="sb-panel-status" role="status"></span>
      </div>
      <span class="sb-panel-clock"></span>
      <button class="sb-panel-cancel" type="button"></button>
    </div>
    <progress class="sb-panel-progress" aria-label="Progress of the job"></progress>
    <div class="sb-panel-body"><div class="sb-panel-result"></div><div class="sb-panel-details"></div></div>
    <p class="sb-panel-advice">
      This row is now in the preview. Run the cell again to fail on it at once, then
      <code>%debug</code> opens in your function.
    </p>
    <div class="sb-panel-foot sb-panel-bar">
      <button class="sb-panel-toggle" type="button" aria-expanded="false">Logs</button>
      <a class="sb-panel-dashboard" target="_blank" rel="noopener noreferrer">Ray dashboard<span aria-hidden="true"> ↗</span></a>
      <span class="sb-panel-job"></span>
    </div>
    <p class="sb-panel-token" hidden>If the dashboard asks for a token, it is in <code></code></p>
    <pre class="sb-panel-log" role="region" aria-label="The end of the job's log" tabindex="0" hidden></pre>
  </div>`;

const WORDS = { run: "Run on Ray", again: "Run again", cancel: "Cancel", cancelling: "Cancelling", at: "on " };
const STREAM_WORDS = { run: "Start", again: "Start again", cancel: "Stop", cancelling: "Stopping", at: "" };

const wordsOf = (model) => (model.get("is_stream") ? STREAM_WORDS : WORDS);

/** The run to show. A click counts at once, though the kernel may hear of it much later. */
function runOf(model, asked) {
  const run = model.get("run");
  const { cancelling } = wordsOf(model);
  if (asked.run > run.number) {
    const status = asked.cancel === asked.run ? cancelling : "Waiting for the kernel";
    return { number: asked.run, state: "waiting", status, busy: true, isAsked: true };
  }
  const busy = run.state === "waiting" || run.state === "running";
  return { ...run, busy, status: busy && asked.cancel === run.number ? cancelling : run.status };
}

function deedOf({ verb, what, is_grave }) {
  const deed = document.createElement("div");
  const word = Object.assign(document.createElement("b"), { textContent: verb });
  word.classList.toggle("sb-panel-grave", is_grave);
  deed.append(word, ` ${what}`);
  return deed;
}

function initialize({ model }) {
  model.send({ ask: "join", page: String(Math.random()) });
}

function render({ model, el, host }) {
  el.classList.add("mathjax_ignore", "tex2jax_ignore");
  el.role = "group";
  el.ariaLabel = "Run panel";
  el.innerHTML = SKELETON;
  const part = (name) => el.querySelector(`.sb-panel-${name}`);
  const asked = { run: 0, cancel: 0, look: 0 };
  const words = wordsOf(model);
  const written = new Map();
  let refreshed = Date.now();
  let awaited = {};
  let resultView = new AbortController();

  /** Writing the same thing again would drop a selection and wake a screen reader. */
  function write(element, value = "", property = "textContent") {
    if (written.get(element) !== value) element[property] = value;
    written.set(element, value);
  }

  function drawIntent() {
    const { deeds = [], where, earlier = [] } = model.get("intent");
    part("deeds").replaceChildren(...deeds.map(deedOf));
    write(part("where"), words.at + where);
    part("head").hidden = !where;
    part("earlier").hidden = !earlier.length;
    write(part("earlier").lastElementChild, `%scald_jobs ${earlier.join(" ")}`);
  }

  function drawFurther() {
    const { looks, seconds, found } = model.get("further");
    const isLooking = asked.look > looks;
    part("further").hidden = !seconds;
    part("look").ariaDisabled = isLooking;
    write(part("look"), `Look further, for up to ${seconds} s`);
    write(part("further-status"), isLooking ? "Looking… Interrupt the kernel to stop." : "The preview ran out of time.");
    write(part("found"), found, "innerHTML");
  }

  function drawRun() {
    const run = runOf(model, asked);
    const cannotCancel = !run.busy || run.is_local || asked.cancel === run.number;
    if (cannotCancel && document.activeElement === part("cancel")) {
      (part("head").hidden ? part("toggle") : part("run")).focus();
    }
    el.dataset.state = run.state;
    part("run").ariaDisabled = run.busy; // Unlike `disabled`, this keeps the keyboard's focus.
    const hasRun = model.get("is_stream") ? run.number : model.get("job").id;
    write(part("run").lastElementChild, run.busy || !hasRun ? words.run : words.again);
    write(part("cancel"), words.cancel);
    part("outcome").hidden = run.state === "ready";
    write(part("status"), run.status);
    write(part("clock"), [run.elapsed, run.left, run.is_local && "in this process"].filter(Boolean).join(" · "));
    part("cancel").hidden = cannotCancel;
    part("progress").hidden = !run.busy || model.get("is_stream");
    part("progress").value = run.fraction ?? 0;
    part("result").hidden = run.state !== "succeeded";
    part("advice").hidden = !run.can_debug;
    write(part("details"), run.details, "innerHTML");
    drawJob(run.isAsked ? {} : model.get("job"));
  }

  function drawJob({ id, label, log = "", dashboard, token_file }) {
    const pane = part("log");
    const isAtEnd = pane.scrollTop + pane.clientHeight >= pane.scrollHeight - 4;
    write(pane, log || "The job has printed nothing.");
    if (isAtEnd) pane.scrollTop = pane.scrollHeight;
    pane.hidden = !id || part("toggle").ariaExpanded !== "true";
    part("foot").hidden = !id;
    write(part("job"), `job ${id}`);
    write(part("label"), part("head").hidden ? label : "");
    part("dashboard").hidden = !/^https?:/.test(dashboard);
    if (!part("dashboard").hidden) part("dashboard").href = dashboard;
    write(part("token").lastElementChild, token_file);
    if (!token_file) part("token").hidden = true;
  }

  async function drawResult() {
    resultView.abort();
    const { signal } = (resultView = new AbortController());
    const slot = document.createElement("div");
    part("result").replaceChildren(...(model.get("result") ? [slot] : []));
    if (model.get("result")) await (await host.getWidget(model.get("result"))).render({ el: slot, signal });
  }

  /** Without its kernel the panel gives way to the ordinary output above it. */
  function drawLiveness(isLive) {
    el.hidden = !isLive;
    el.classList.toggle("sb-panel", !el.hidden);
    write(part("hider"), el.hidden ? "" : `#${model.get("stand_in_id")} { display: none; }`);
  }

  function ask(what, number) {
    asked[what] = number;
    model.send({ ask: what, number });
    drawRun();
    drawFurther();
  }

  /** Another cell may have written the target, or connected to a cluster. */
  function refresh() {
    if (Date.now() - refreshed < REFRESH_MILLISECONDS) return;
    refreshed = Date.now();
    model.send({ ask: "refresh" });
  }

  /** The plan's graph asks for a step's rows. As a message, they stay out of a saved notebook. */
  function fetchRows({ detail: { plan, place, show } }) {
    if (plan !== model.get("plan_key") || el.hidden) return;
    awaited = { place, show };
    model.send({ ask: "rows", place });
  }

  function onClick(name, act) {
    part(name).addEventListener("click", (event) => {
      const isSecondClick = event.detail > 1;
      if (!isSecondClick && part(name).ariaDisabled !== "true") act();
    });
  }

  onClick("run", () => ask("run", model.get("run").number + 1));
  onClick("cancel", () => ask("cancel", runOf(model, asked).number));
  onClick("look", () => ask("look", model.get("further").looks + 1));
  onClick("dashboard", () => (part("token").hidden = !model.get("job").token_file));
  part("toggle").addEventListener("click", () => {
    part("toggle").ariaExpanded = part("toggle").ariaExpanded !== "true";
    drawRun();
    part("log").scrollTop = part("log").scrollHeight;
  });
  // Jupyter would take Enter to mean "edit the cell".
  el.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.ctrlKey) event.stopPropagation();
  });
  el.addEventListener("pointerenter", refresh);
  el.addEventListener("focusin", refresh);

  document.addEventListener("sb-rows", fetchRows);
  model.on("msg:custom", ({ place, rows }) => rows && place === awaited.place && awaited.show(rows));
  model.on("change:intent", drawIntent);
  model.on("change:further", drawFurther);
  model.on("change:run change:job", drawRun);
  model.on("change:result", drawResult);
  model.on("comm_live_update", () => drawLiveness(false));
  drawLiveness(!el.classList.contains("jupyter-widgets-disconnected"));
  drawIntent();
  drawFurther();
  drawRun();
  drawResult();
  return () => {
    resultView.abort();
    document.removeEventListener("sb-rows", fetchRows);
  };
}

export default { initialize, render };
