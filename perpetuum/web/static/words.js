// The script's own words, which the page brings in its language.

export const words = JSON.parse(document.body.dataset.words);
