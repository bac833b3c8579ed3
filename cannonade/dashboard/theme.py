"""Colours and type, in light and dark."""

from pathlib import Path

import streamlit as st

ASSETS = Path(__file__).with_name("assets")

# Middle tones, which read on both backgrounds. None is the green, red or amber of an outcome.
SERIES_COLORS = ["#6366f1", "#0ea5b7", "#d9569f", "#c58b2a", "#8b9bb4", "#a06be0", "#3b9be8", "#8aa62f"]

_COLORS = {  # Light, then dark.
    "primary": ("#4f46e5", "#7377f5"),
    "background": ("#fcfcfd", "#111318"),
    "secondaryBackground": ("#f1f2f6", "#1c1f28"),
    "codeBackground": ("#f4f5f8", "#1e212b"),
    "text": ("#1b1f2a", "#e6e8ee"),
    "border": ("#dfe2ea", "#2b2f3b"),
    "green": ("#15875a", "#3ecf8e"),
    "red": ("#d13447", "#f87183"),
    "orange": ("#b4690e", "#f2b24c"),
}
_SIDEBAR = ("#f4f5f9", "#161920")


def settings() -> dict[str, object]:
    """Streamlit's options. Its own fonts come with it."""
    chosen: dict[str, object] = {
        "theme.font": "sans-serif",
        "theme.headingFont": "sans-serif",
        "theme.codeFont": "monospace",
        "theme.fontFaces": [],
        "theme.baseFontSize": 15,
        "theme.baseRadius": "0.5rem",
        "theme.headingFontSizes": ["1.9rem", "1.4rem", "1.15rem", "1rem", "1rem", "1rem"],
        "theme.headingFontWeights": [700, 650, 650, 600, 600, 600],
        "theme.metricValueFontSize": "1.6rem",
        "theme.showSidebarBorder": True,
        "theme.chartCategoricalColors": SERIES_COLORS,
    }
    for index, mode in enumerate(("light", "dark")):
        chosen |= {f"theme.{mode}.{name}Color": pair[index] for name, pair in _COLORS.items()}
        chosen[f"theme.{mode}.sidebar.backgroundColor"] = _SIDEBAR[index]
    return chosen


def apply() -> None:
    # A Material icon as the favicon would be fetched from Google.
    st.set_page_config(page_icon=str(ASSETS / "icon.svg"), layout="wide", initial_sidebar_state=210)
    st.logo(str(ASSETS / "logo.svg"), icon_image=str(ASSETS / "icon.svg"), size="large")
    colors = "".join(f"--cn-{name}: light-dark({light}, {dark});" for name, (light, dark) in _COLORS.items())
    sheets = "".join(path.read_text(encoding="utf-8") for path in sorted(ASSETS.glob("*.css")))
    st.html(f"<style>:root {{{colors}}}\n{sheets}</style>")
