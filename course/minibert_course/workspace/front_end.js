// Saves the notebook whose outputs hold `token`, and shows its receipt's link until it is edited.
async (token) => {
  const style = document.head.appendChild(document.createElement("style"));
  const show = (part) => {
    style.textContent = `.${token} .hand-in-${part} { display: block !important }`;
  };
  await null; // the output reaches the notebook's model after it is drawn

  const tabs = [...(window.jupyterapp?.shell.widgets("main") ?? [])];
  const tab = tabs.find((it) => it.model?.cells && it.model.toString().includes(token));
  if (tab) {
    const notebook = tab.model.sharedModel;
    const wording = () => JSON.stringify(notebook.cells.map((it) => it.source).filter(Boolean));
    const saved = wording();
    notebook.changed.connect(() => show(wording() === saved ? "link" : "outdated"));
    tab.disposed.connect(() => style.remove());
    show("link");
    await tab.context.save().catch(() => {}); // JupyterLab says why, and the kernel sees no save
    return;
  }

  // A JupyterLab that `minibert lab` did not start hides its app, but has the same keys.
  if (!document.querySelector(".jp-Notebook")) return;
  const hear = (event) => {
    const deletes = /^(Backspace|Delete)$/.test(event.key);
    const types = event.type !== "keydown" || deletes;
    if (types && event.target.closest?.(".jp-Notebook")) show("outdated");
  };
  for (const type of ["beforeinput", "paste", "cut", "drop", "keydown"]) {
    document.addEventListener(type, hear, true);
  }
  show("link");
  const modifier = /Mac/.test(navigator.platform) ? "metaKey" : "ctrlKey";
  const keys = { key: "s", code: "KeyS", keyCode: 83, [modifier]: true, bubbles: true };
  document.body.dispatchEvent(new KeyboardEvent("keydown", keys));
}
