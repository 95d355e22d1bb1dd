"""Results as one HTML page that needs no network. Internal: see ``Audit.to_html``.

Plain data goes into Jinja templates, which escape everything, and into Matplotlib figures, which
are set inline as SVG and hold none of the user's text. The page is complete as it is served; its
one script, ``templates/review.js``, adds sorting, searching and decisions.
"""

from sever.report._decisions import is_label_check, label_checks
from sever.report._origin import Origin
from sever.report._pages import audit_page, stress_page

__all__ = ["Origin", "audit_page", "is_label_check", "label_checks", "stress_page"]
