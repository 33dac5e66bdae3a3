// The Run on Ray button. It draws the traits of scaldbook/notebook/panel.py and keeps no state.

const SKELETON = `
  <div class="sb-panel-bar">
    <button class="sb-panel-run" type="button">
      <svg viewBox="0 0 10 10" aria-hidden="true"><path d="M1 0l8.5 5L1 10z"/></svg><span></span>
    </button>
    <span class="sb-panel-description"></span>
  </div>
  <div class="sb-panel-outcome">
    <div class="sb-panel-bar">
      <span class="sb-panel-icon" aria-hidden="true"></span>
      <span class="sb-panel-status" role="status"></span>
      <span class="sb-panel-elapsed"></span>
      <span class="sb-panel-job"></span>
      <button class="sb-panel-cancel" type="button">Cancel</button>
    </div>
    <progress class="sb-panel-progress" aria-label="Progress of the job"></progress>
    <div class="sb-panel-details"></div>
  </div>`;

/** What to show. A click counts at once, though a busy kernel may hear of it much later. */
function viewOf(model) {
  const runs = model.get("runs");
  if (model.get("asked") > runs) {
    return { state: "waiting", status: "Waiting for the kernel", busy: true };
  }
  const state = model.get("state");
  const busy = state === "waiting" || state === "running";
  const cancelling = busy && model.get("asked_to_cancel") === runs;
  return {
    state,
    busy,
    status: cancelling ? "Cancelling" : model.get("status"),
    cancellable: busy && !cancelling,
    elapsed: model.get("elapsed"),
    job: model.get("job_id"),
    details: model.get("details"),
  };
}

function render({ model, el }) {
  el.classList.add("sb-panel", "mathjax_ignore", "tex2jax_ignore");
  el.innerHTML = SKELETON;
  const part = (name) => el.querySelector(`.sb-panel-${name}`);
  const write = (element, text = "") => {
    // Writing the same text again would drop a selection and wake a screen reader.
    if (element.textContent !== text) element.textContent = text;
  };
  let details = "";

  function draw() {
    const view = viewOf(model);
    el.dataset.state = view.state;
    part("run").hidden = !model.get("has_buttons");
    part("run").ariaDisabled = view.busy; // Unlike `disabled`, this keeps the keyboard's focus.
    write(part("run").lastElementChild, view.busy || view.state === "ready" ? "Run on Ray" : "Run again");
    write(part("description"), model.get("description"));
    write(part("status"), view.status);
    write(part("elapsed"), view.elapsed);
    write(part("job"), view.job && `job ${view.job}`);
    part("outcome").hidden = view.state === "ready";
    part("cancel").hidden = !view.cancellable || !model.get("has_buttons");
    part("progress").hidden = !view.busy;
    part("progress").value = view.state === "running" ? model.get("fraction") : 0;
    if (details !== (view.details ?? "")) part("details").innerHTML = details = view.details ?? "";
  }

  function ask(trait, run) {
    model.set(trait, run);
    model.save_changes();
  }

  part("run").addEventListener("click", (event) => {
    const isSecondClick = event.detail > 1;
    if (!isSecondClick && !viewOf(model).busy) ask("asked", model.get("runs") + 1);
  });
  part("cancel").addEventListener("click", () => ask("asked_to_cancel", model.get("runs")));
  model.on("change", draw);
  draw();
  return () => model.off("change", draw);
}

export default { render };
