/* The files of web/, built into the program as C strings. */
#pragma once

extern const char web_page_css[], web_page_html[];

/* Each is several files, which share one scope. */
extern const char web_page_js[], web_svg_js[];
