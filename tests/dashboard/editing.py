"""Using a page by its labels, as a person would."""

import re

ODD = "![x](/x.png) **b** <i>:red[r] \x00\x1b[31m \ud800 \u2028\u202e שלום"
_MARKDOWN = ("title", "subheader", "markdown", "caption", "error", "warning", "success", "toast")
_FIELDS = ("text_input", "text_area", "selectbox", "multiselect", "checkbox", "radio")


def read_as(markdown):
    return re.sub(r"\\(.)", r"\1", markdown.replace(":gray[]", ""))


class User:
    def __init__(self, app, **tabs):
        """`tabs` are the open ones by their key, which AppTest does not keep between runs."""
        self.app, self.tabs = app, tabs
        if tabs:
            self.run()

    def run(self):
        for key, label in self.tabs.items():
            self.app.session_state[key] = label
        self.app.run()
        assert not self.app.exception, self.app.exception[0].value
        return self

    def field(self, label, nth=0):
        return [
            each for kind in _FIELDS for each in getattr(self.app, kind) if label in (each.label, read_as(each.label))
        ][nth]

    def button(self, label, nth=0):
        return [each for each in self.app.button if read_as(each.label).endswith(label)][nth]

    def fill(self, label, value, nth=0):
        self.field(label, nth).set_value(value)
        return self.run()

    def click(self, label, nth=0):
        self.button(label, nth).click()
        return self.run()

    def submit(self, label, fields):
        """A form sends its fields only with its button."""
        for name, value in fields.items():
            self.field(name).set_value(value)
        return self.click(label)

    def confirm(self, label, nth=0):
        """After `click(label)`. AppTest reruns the whole page, in which a dialog is open only after its button."""
        self.button(label, nth).click()
        self.app.button(key="confirm_delete").click()
        return self.run()

    def texts(self, *kinds):
        return "\n".join(read_as(each.value) for kind in kinds or _MARKDOWN for each in getattr(self.app, kind))

    @property
    def html(self):
        return "\n".join(each.proto.body for each in self.app.get("html"))

    @property
    def everything_sent(self):
        return "\n".join(str(getattr(node, "proto", "")) for node in self.app._tree)

    def assert_odd_text_is_text(self):
        sources = [each.value for kind in _MARKDOWN for each in getattr(self.app, kind)]
        sources += [each.label for each in self.app.button]
        assert "![x](/x.png)" in read_as("\n".join(sources)) + self.html
        assert not [source for source in sources if "![x]" in source or "**b**" in source]
        assert "<i>" not in self.html
