"""The child process that holds the models."""

import gc
import sys

from cannonade.child import Parent


def main() -> None:
    parent = Parent()
    # transformers imports these when it finds them, for training losses and assisted decoding. We use neither.
    sys.modules.update(dict.fromkeys(("scipy", "sklearn")))  # type: ignore[arg-type]
    gc.disable()  # The imports make a million objects and no garbage.
    from cannonade.providers.hf.engine.server import Server

    gc.freeze()
    gc.enable()
    Server(parent).serve()


if __name__ == "__main__":
    main()
