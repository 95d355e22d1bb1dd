"""Results as one HTML page that needs no network. Internal: see ``Audit.to_html``.

Plain data goes into Jinja templates, which escape everything, and into Matplotlib figures, which
are set inline as SVG and hold none of the user's text.
"""

from sever.report._pages import Origin, audit_page, stress_page

__all__ = ["Origin", "audit_page", "stress_page"]
