"""Texts, images, and prompts with answers, through frozen models. Needs the `pretrained` extra."""

from sever.pretrained._answers import LANGUAGE_MODEL, audit_answers
from sever.pretrained._image_files import IMAGE_SUFFIXES, image_fault, thumbnail
from sever.pretrained._images import ImageEncoder
from sever.pretrained._models import model_name
from sever.pretrained._neighbours import AskNeighbours
from sever.pretrained._text import TextEncoder

__all__ = ["ImageEncoder", "TextEncoder", "audit_answers"]
