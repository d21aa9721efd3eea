#include "preload/walk/luajit/labels.h"

void luajit_read_labels(struct walk *walk, const struct runtime *runtime, struct label_texts *texts)
{
    (void)walk, (void)runtime, (void)texts;
}
