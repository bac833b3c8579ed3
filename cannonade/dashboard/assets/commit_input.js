// Sends what a field shows to the server before a button acts. Streamlit sends text only when its input loses focus to
// an element outside the widget, and discards text typed into a select box unless Enter is pressed.
const TEXT_WIDGET = '[data-testid="stTextInput"], [data-testid="stTextArea"]';
const SELECT_WIDGET = '[data-testid="stSelectbox"], [data-testid="stMultiSelect"]';
const ACTION_BUTTON = '[data-testid="stButton"] button, [data-testid="stChatInputSubmitButton"]';

let searchInput = null; // The select box that was last typed into.
let isClickRefused = false;

function commitText(element) {
  const input = element?.closest(TEXT_WIDGET)?.querySelector("input, textarea");
  input?.dispatchEvent(new FocusEvent("focusout", { bubbles: true }));
}

function resetSearch() {
  searchInput?.setCustomValidity("");
  searchInput = null;
}

// Choose the option that was typed in full. Returns false if typed text remains that names no option.
function commitSearch() {
  const input = searchInput;
  const list = input?.isConnected && document.getElementById(input.getAttribute("aria-controls"));
  if (!list || !input.value) return true;
  const labels = [input.value, `Add: ${input.value}`];
  const options = [...list.querySelectorAll('[role="option"]')];
  const option = options.find((each) => labels.includes(each.textContent));
  if (!option) return false;
  resetSearch();
  if (option.getAttribute("aria-selected") !== "true") option.click();
  return true;
}

function refuseEvent(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
  searchInput.setCustomValidity(`"${searchInput.value}" is not an option. Choose one from the list, or clear the text.`);
  searchInput.reportValidity();
}

const listeners = {
  input({ target }) {
    resetSearch();
    if (target.closest(SELECT_WIDGET)) searchInput = target;
  },
  keydown({ key }) {
    isClickRefused = false;
    if (key === "Tab") commitSearch();
    if (key === "Escape") resetSearch();
  },
  focusout({ target, isTrusted }) {
    if (!isTrusted) return;
    // Tab moves the focus to the widget's own "Show password" button, and Shift+Tab to its help icon.
    commitText(target);
    if (target === searchInput) resetSearch();
  },
  pointerdown(event) {
    isClickRefused = false;
    const isInsideSelect = searchInput?.closest(SELECT_WIDGET)?.contains(event.target);
    if (isInsideSelect || event.target.closest('[role="listbox"]')) return;
    isClickRefused = !commitSearch() && Boolean(event.target.closest(ACTION_BUTTON));
    if (isClickRefused) refuseEvent(event);
  },
  mousedown(event) {
    if (isClickRefused) event.preventDefault(); // Keeps the focus, and so the text, in the select box.
  },
  click(event) {
    if (event.target.closest('[role="option"]')) resetSearch();
    if (!event.target.closest(ACTION_BUTTON)) return;
    // Touch screens and assistive software can activate a button without moving the focus.
    commitText(document.activeElement);
    if (!commitSearch()) refuseEvent(event);
  },
};

export default function () {
  const controller = new AbortController();
  for (const [type, listener] of Object.entries(listeners)) {
    window.addEventListener(type, listener, { capture: true, signal: controller.signal });
  }
  return () => controller.abort();
}
