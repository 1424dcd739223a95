/*
 * A profile holds an interpreter's frames and the native frames that run them. This chooses which
 * of them are shown.
 */
#pragma once

#include "profile/stored.h"

enum frame_choice {
	FRAMES_ALL,
	FRAMES_USUAL, /* without the evaluator, or the VM's own code between two managed frames */
	FRAMES_MANAGED,
	FRAMES_NATIVE,
};

/* Stands for the whole of a stack that has no managed frame. */
#define NATIVE_CODE_MARKER "[native code]"

/* Whether a choice could leave any of a profile's frames out. */
bool frames_are_chosen(const struct profile *profile, enum frame_choice choice);

/* What each of a profile's locations is to an interpreter. The caller frees the array. */
uint8_t *frames_classify(const struct profile *profile);
/* Copies the chosen locations of a sample to `kept`, and returns how many there are. */
size_t frames_choose(const uint8_t *classes, enum frame_choice choice,
		     const struct profile_sample *sample, uint32_t *kept);
