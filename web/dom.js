// DOM helpers. Names come from configs and model files, so they are inserted only as text.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} elementType
 */
export function getElement(id, elementType) {
  const element = document.getElementById(id);
  if (!(element instanceof elementType)) throw new Error(`no ${elementType.name} has the id ${id}`);
  return element;
}

/**
 * @param {string} tagName
 * @param {string} text
 */
export function createTextElement(tagName, text) {
  const element = document.createElement(tagName);
  element.textContent = text;
  return element;
}

/**
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  getElement(id, HTMLElement).textContent = text;
}

/**
 * Rebuilds the children of `list` only if `names` has changed, because replacing an element loses
 * a click or selection in progress.
 * @param {HTMLElement} list
 * @param {string[]} names
 * @param {() => HTMLElement[]} createChildren
 */
export function updateList(list, names, createChildren) {
  const key = JSON.stringify(names);
  if (list.dataset.names === key) return;
  list.dataset.names = key;
  list.replaceChildren(...createChildren());
}

/**
 * @param {string} id The id of a list element.
 * @param {string[]} texts
 */
export function setListItems(id, texts) {
  updateList(getElement(id, HTMLElement), texts, () =>
    texts.map((text) => createTextElement("li", text)),
  );
}
