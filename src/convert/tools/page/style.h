/* The page's style sheet. The classes c0 to c8 are the colours of types. */
#ifndef INGOT_CONVERT_TOOLS_PAGE_STYLE_H
#define INGOT_CONVERT_TOOLS_PAGE_STYLE_H

#define INGOT_PAGE_STYLE                                                                                       \
    ":root{color-scheme:light dark;--ink:#1c2330;--soft:#5f6b7c;--line:#e1e5eb;--paper:#fff;--card:#f5f7fa;"   \
    "--bad:#c62f3b}\n"                                                                                         \
    "@media(prefers-color-scheme:dark){:root{--ink:#e6e9ee;--soft:#9aa5b4;--line:#303844;--paper:#14181f;"     \
    "--card:#1d232c;--bad:#ff7b84}}\n"                                                                         \
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:1120px;"      \
    "margin:2em auto;padding:0 1.5em}\n"                                                                       \
    "h1{font-size:1.5em;margin:0 0 .6em}h2{font-size:1.1em;margin:2em 0 .3em}\n"                               \
    "p{color:var(--soft);margin:.2em 0 .8em}.bad{color:var(--bad)}\n"                                          \
    "code{font:13px ui-monospace,monospace;overflow-wrap:anywhere;unicode-bidi:isolate;color:var(--ink)}\n"    \
    ".model{margin:.2em 0}.model b{color:var(--ink);display:inline-block;width:1.2em}\n"                       \
    ".cards{display:flex;flex-wrap:wrap;gap:.8em;margin-top:1.2em}\n"                                          \
    ".cards div{flex:1 1 11em;background:var(--card);border-radius:8px;padding:.7em 1em;color:var(--soft)}\n"  \
    ".cards b{display:block;font-size:1.6em;color:var(--ink)}\n"                                               \
    "table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}\n"                           \
    "th,td{text-align:left;padding:.3em .7em;border-bottom:1px solid var(--line);vertical-align:top}\n"        \
    "th{color:var(--soft);font-weight:600;position:sticky;top:0;background:var(--paper)}\n"                    \
    ".n{text-align:right;white-space:nowrap}tr{scroll-margin-top:40vh}tr:target{background:#f5c54244}\n"       \
    "i{display:inline-block;width:.7em;height:.7em;border-radius:2px;margin-right:.5em;background:var(--c)}\n" \
    "svg{width:100%;display:block}svg text{font-size:125px;fill:var(--soft)}\n"                                \
    "rect{fill:var(--c)}rect.infinite{fill:var(--bad)}rect:hover{fill:var(--ink)}\n"                           \
    ".grid,.tick{stroke:var(--line);stroke-width:10}\n"                                                        \
    "path.limit{stroke:var(--bad);stroke-width:14;stroke-dasharray:70 50}\n"                                   \
    "text.limit{fill:var(--bad);stroke:var(--paper);stroke-width:40;paint-order:stroke}\n"                     \
    ".c0{--c:#3b76c4}.c1{--c:#e69f00}.c2{--c:#009e73}.c3{--c:#9467bd}.c4{--c:#56b4e9}.c5{--c:#cc79a7}"         \
    ".c6{--c:#9c755f}.c7{--c:#b5b82e}.c8{--c:#8a94a3}\n"

#endif
