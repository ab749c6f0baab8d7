// What word processors, chat programs and web pages put in the place of YAML's own characters.
#ifndef LOPE_CONFIG_LOOKALIKES_H
#define LOPE_CONFIG_LOOKALIKES_H

// For unquoted UTF-8 text: the first such character and its remedy, as words that can follow
// "has". NULL if there is none, or only where prose would have it, as in the middle of a word.
const char *lope_find_lookalike(const char *text);

#endif
