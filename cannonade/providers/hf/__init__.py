"""Chat models from Hugging Face or a local folder, run on this machine.

`fetcher` and `worker` are child processes. Only the `engine` package, which `worker` runs, imports torch.
"""

from cannonade.providers.hf.provider import HuggingFace

__all__ = ["HuggingFace"]
