#include "collapse/write/web.h"

/* `files` are names with commas, which the assembler goes through. */
#define EMBED(symbol, files)                                                                       \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl " #symbol "\n"                                                                 \
            ".hidden " #symbol "\n" #symbol ":\n"                                                  \
            ".irp file," files "\n"                                                                \
            ".incbin \"collapse/write/web/\\file\"\n"                                              \
            ".endr\n"                                                                              \
            ".byte 0\n"                                                                            \
            ".popsection")

EMBED(web_page_css, "page.css");
EMBED(web_page_html, "page.html");
EMBED(web_page_js, "shared.js,reuse.js,search.js,paths.js,data.js,figures.js,clock.js,address.js,"
                   "selection.js,tree.js,boxes.js,scene.js,elements.js,graph.js,graph_input.js,"
                   "table.js,source.js,lanes.js,timeline.js,ranges.js,stalls.js,controls.js,"
                   "page.js");
EMBED(web_svg_js, "shared.js,search.js,svg.js");
