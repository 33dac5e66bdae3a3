// A job's rows, with buttons to page and to download. It draws scaldbook/notebook/result.py.

const SKELETON = `
  <div class="sb-result-rows"></div>
  <div class="sb-result-bar" role="group" aria-label="Pages of the result">
    <button type="button" data-turn="first" aria-label="First page">«</button>
    <button type="button" data-turn="previous" aria-label="Previous page">‹</button>
    <button type="button" data-turn="next" aria-label="Next page">›</button>
    <button type="button" data-turn="last" aria-label="Last page">»</button>
    <span class="sb-result-range" aria-live="polite"></span>
    <button type="button" class="sb-result-download">Download CSV</button>
  </div>
  <div class="sb-result-message" aria-live="polite"></div>`;

function save(name, data) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([data], { type: "text/csv" }));
  link.download = name;
  document.body.append(link); // VS Code hears only the clicks that reach its document.
  link.click();
  link.remove();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function render({ model, el }) {
  el.classList.add("sb-result");
  el.innerHTML = SKELETON;
  const part = (name) => el.querySelector(`.sb-result-${name}`);
  const turns = el.querySelectorAll("[data-turn]");
  let request = null;

  function target(button) {
    const [asked, { last }] = [model.get("asked"), model.get("page")];
    const wanted = { first: 0, previous: asked - 1, next: asked + 1, last }[button.dataset.turn];
    return Math.min(last, Math.max(0, wanted));
  }

  function drawBar() {
    const [asked, page] = [model.get("asked"), model.get("page")];
    part("rows").ariaBusy = asked !== page.number;
    part("range").textContent = asked === page.number ? page.range : "Reading…";
    // Unlike `disabled`, this keeps the keyboard's focus.
    for (const button of turns) button.ariaDisabled = target(button) === asked;
  }

  function drawPage() {
    part("rows").innerHTML = model.get("page").html;
    drawBar();
  }

  function setRequest(id, message = "") {
    request = id;
    part("download").ariaDisabled = id !== null;
    part("message").textContent = message;
  }

  function onAnswer(answer, buffers) {
    if (answer.id !== request) return;
    setRequest(null, answer.refusal);
    if (answer.name) save(answer.name, buffers[0]);
  }

  for (const button of turns) {
    button.addEventListener("click", () => {
      model.set("asked", target(button));
      model.save_changes();
    });
  }
  part("download").title = model.get("limits");
  part("download").addEventListener("click", () => {
    if (request !== null) return;
    setRequest(Math.random().toString(36), "Preparing the file…");
    model.send({ id: request });
  });
  el.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.ctrlKey) event.stopPropagation(); // Or the notebook takes it.
  });

  const listeners = { "change:page": drawPage, "change:asked": drawBar, "msg:custom": onAnswer };
  for (const [event, listener] of Object.entries(listeners)) model.on(event, listener);
  drawPage();
  return () => Object.entries(listeners).forEach((pair) => model.off(...pair));
}

export default { render };
