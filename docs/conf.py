import sys
from importlib import metadata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "heatlite"
version = release = metadata.version("heatlite")
extensions = ["oslo_config.sphinxext", "page_links", "references"]
highlight_language = "text"
smartquotes = False
html_theme = "furo"
html_title = f"heatlite {version}"
html_show_copyright = False
html_copy_source = False
