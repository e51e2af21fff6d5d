set(causes allocation default_stream event_wait gpu_full host_bound host_sync launch_blocking launch_bound lazy_load
  page_migration pageable_copy queue_aliasing same_stream separate_contexts starved)
list(TRANSFORM causes REPLACE ".+" "causes/\\0.cpp")
abreast_room(explain
  SOURCES analysis.cpp blame.cpp cause.cpp constraints.cpp doings.cpp explain.cpp figures.cpp findings.cpp focus.cpp gains.cpp
    host_calls.cpp host_waits.cpp html_report.cpp json_report.cpp launch_order.cpp library.cpp model.cpp notes.cpp occupancy.cpp
    one_off.cpp parts.cpp places.cpp reasons.cpp replay.cpp sample.cpp steps.cpp stream_links.cpp text_report.cpp under_replay.cpp under_run.cpp
    verdict.cpp words.cpp ${causes}
  USES system trace
  LIBRARIES Threads::Threads)
abreast_embed_text(abreast_explain page_html page/page.html)
abreast_embed_text(abreast_explain page_css page/page.css)
abreast_embed_text(abreast_explain timeline_js page/timeline.js)
abreast_embed_text(abreast_explain page_js page/page.js)
