"""The colours of every figure. They stay distinct in grey and to colour-blind readers."""

INK = "#1c2733"
MUTED = "#6b7785"
GRID = "#e4e8ed"
BLUE = "#1f62a8"
ORANGE = "#d9822b"
RED = "#b8322a"
GREEN = "#2a8a6e"
SERIES = (BLUE, ORANGE, GREEN, RED, "#7b5ea7", "#56a8d8", "#8c6d46", "#c76b98", MUTED, "#9aa52e")
BAND_ALPHA = 0.16
