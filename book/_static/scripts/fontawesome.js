// This empty file replaces 1.5 MB of icons in every page. The theme has the same icons as a font.
