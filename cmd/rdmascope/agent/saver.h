/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Saves the ring's headers to the --packets folder when a finding begins. */
#pragma once

#include "../common/session.h"
#include "source/excerpts/selection.h"

struct saver {
	struct rscope_spool *spool; /* NULL if nothing is to be saved */
	const struct session *session;
	struct rscope_selection *selection; /* of what has begun in this update, or NULL */
};

/* Makes the folder if it is not there. Without one in the settings, the rest do nothing. */
int saver_open(struct saver *saver, const struct session *session, const struct settings *settings,
	       struct rscope_error *error);

/* @finding must last until the update. */
void saver_note(struct saver *saver, const struct rscope_finding *finding);

/* Takes the packets of the findings that were noted, and waits for no file. */
int saver_update(struct saver *saver, struct rscope_error *error);

/* Waits for files that are being written, unless they have stalled. */
void saver_close(struct saver *saver);
