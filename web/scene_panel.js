// The Scene panel: shows the room's scene and its warnings, and selects or uploads another.

import { ApiError, selectScene, uploadScene } from "./api.js";
import { runAction } from "./banner.js";
import { createTextElement, getElement, setListItems, setText, updateList } from "./dom.js";

/** @import { RoomSummary } from "./api.js" */

/** The option value of the configured scene. The name of a listed model never starts with a dot. */
const CONFIGURED_SCENE = ".";

/**
 * Resolves to the one of `models` that the user selects, or to an empty string.
 * @param {string[]} models
 * @returns {Promise<string>}
 */
function promptForModel(models) {
  const dialog = getElement("model_dialog", HTMLDialogElement);
  const buttons = models.map((name) =>
    Object.assign(createTextElement("button", name), { value: name }),
  );
  getElement("model_choices", HTMLElement).replaceChildren(...buttons);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue);
  });
}

export class ScenePanel {
  maxUploadBytes = Infinity;
  /** It holds only a choice that has not been loaded, so it never contradicts the status. */
  #select = getElement("scenes", HTMLSelectElement);
  #loadButton = getElement("load", HTMLButtonElement);
  #uploadButton = getElement("upload", HTMLButtonElement);
  /** @type {RoomSummary | null} */
  #status = null;
  /** The name of the scene that this page is loading, or an empty string. */
  #loadingName = "";
  #refreshStatus;

  /** @param {() => Promise<void>} refreshStatus */
  constructor(refreshStatus) {
    this.#refreshStatus = refreshStatus;
    const fileInput = getElement("file", HTMLInputElement);
    this.#select.onchange = () => this.#render();
    this.#loadButton.onclick = () => {
      const name = this.#select.value === CONFIGURED_SCENE ? null : this.#select.value;
      this.#loadScene(name ?? "the configured scene", () => selectScene(name));
    };
    this.#uploadButton.onclick = () => fileInput.click();
    fileInput.onchange = () => {
      const files = [...(fileInput.files ?? [])];
      fileInput.value = "";
      const names = files.map((file) => file.name).join(", ");
      if (files.length > 0) this.#loadScene(names, () => this.#uploadFiles(files));
    };
  }

  /** @param {string[]} names */
  setSceneNames(names) {
    const selectedValue = this.#select.value;
    updateList(this.#select, names, () => [
      new Option("Select a scene…", ""),
      new Option("Configured scene", CONFIGURED_SCENE, false, selectedValue === CONFIGURED_SCENE),
      ...names.map((name) => new Option(name, name, false, selectedValue === name)),
    ]);
    this.#render();
  }

  /** @param {RoomSummary | null} status */
  renderStatus(status) {
    this.#status = status;
    this.#render();
  }

  #render() {
    const sceneName = this.#status?.scene_name;
    const sentences = [
      sceneName ? `Showing ${sceneName}.` : "",
      this.#loadingName ? `Loading ${this.#loadingName}…` : "",
    ];
    setText("scene_status", sentences.join(" ").trim());
    setListItems("scene_warnings", this.#status?.scene_warnings ?? []);
    this.#uploadButton.disabled = this.#loadingName !== "";
    this.#loadButton.disabled = this.#loadingName !== "" || this.#select.value === "";
  }

  /** @param {File[]} files */
  async #uploadFiles(files) {
    // A browser may not read the server's rejection while it is still sending.
    if (files.reduce((total, file) => total + file.size, 0) > this.maxUploadBytes) {
      throw new Error(
        `The upload exceeds \`console.upload_mb\` (${this.maxUploadBytes / 1e6} MB).`,
      );
    }
    try {
      await uploadScene(files);
    } catch (error) {
      if (!(error instanceof ApiError) || error.models.length === 0) throw error;
      const model = await promptForModel(error.models);
      if (model) await uploadScene(files, model);
    }
  }

  /**
   * @param {string} name
   * @param {() => Promise<unknown>} sendLoadRequest
   */
  async #loadScene(name, sendLoadRequest) {
    this.#loadingName = name;
    this.#select.value = "";
    this.#render();
    await runAction(sendLoadRequest);
    await this.#refreshStatus();
    this.#loadingName = "";
    this.#render();
  }
}
