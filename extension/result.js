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
  let page = model.get("first_page");
  let wanted = 0;
  const awaited = {}; // The ids of the latest requests: `page` and `file`.

  function target(button) {
    const numbers = { first: 0, previous: wanted - 1, next: wanted + 1, last: page.last };
    return Math.min(page.last, Math.max(0, numbers[button.dataset.turn]));
  }

  function drawBar() {
    part("rows").ariaBusy = Boolean(awaited.page);
    part("range").textContent = page.range;
    // Unlike `disabled`, these keep the keyboard's focus.
    for (const button of turns) button.ariaDisabled = target(button) === wanted;
    part("download").ariaDisabled = Boolean(awaited.file);
    part("download").textContent = awaited.file ? "Preparing…" : "Download CSV";
  }

  function ask(kind, request = {}) {
    awaited[kind] = Math.random().toString(36);
    model.send({ ...request, id: awaited[kind] });
    part("message").replaceChildren();
    drawBar();
  }

  function onAnswer(answer, buffers) {
    const kind = Object.keys(awaited).find((each) => awaited[each] === answer.id);
    if (!kind) return; // It is for an earlier click, or for another view of this widget.
    delete awaited[kind];
    if (answer.error) part("message").innerHTML = answer.error;
    if (answer.file) save(answer.file, buffers[0]);
    if (answer.page) part("rows").innerHTML = (page = answer.page).html;
    if (kind === "page") wanted = page.number;
    drawBar();
  }

  for (const button of turns) {
    button.addEventListener("click", () => {
      if (target(button) !== wanted) ask("page", { page: (wanted = target(button)) });
    });
  }
  part("download").title = model.get("limits");
  part("download").addEventListener("click", () => awaited.file || ask("file"));
  el.addEventListener("keydown", (event) => {
    const presses = event.key === "Enter" && !event.shiftKey && !event.ctrlKey;
    if (presses) event.stopPropagation(); // The notebook would start to edit the cell.
  });

  model.on("msg:custom", onAnswer);
  part("rows").innerHTML = page.html;
  drawBar();
  return () => model.off("msg:custom", onAnswer);
}

export default { render };
