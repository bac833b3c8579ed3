// Shows HTML that the server built, and reports a click on anything with `data-query`.
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".cn-clickable");
  if (root.source !== data.html) root.innerHTML = root.source = data.html;
  root.onclick = (event) => {
    const target = event.target.closest("[data-query]");
    if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    setTriggerValue("query", target.dataset.query);
  };
}
