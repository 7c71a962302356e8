/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Small files, links and folders of sysfs, by a path relative to an open folder or AT_FDCWD. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns a descriptor, or negative errno. The others fail cleanly when given that as @folder. */
int rscope_sysfs_open(int folder, const char *format, ...) __attribute__((format(printf, 2, 3)));
void rscope_sysfs_close(int folder);

/* The first line, cut to fit and defused. On failure it is empty, and this is negative errno. */
int rscope_sysfs_text(int folder, const char *path, char *text, size_t size);

/* A decimal number alone. Anything else, such as "N/A (no PMA)", is -ENODATA. */
int rscope_sysfs_number(int folder, const char *path, uint64_t *value);

/* The last part of where a link points, treated like text. */
int rscope_sysfs_link(int folder, const char *path, char *name, size_t size);

/* NULL if it cannot be listed. */
DIR *rscope_sysfs_list(int folder, const char *path);

/* The next name that is not "." or "..". At the end it closes the listing, and returns NULL. */
const char *rscope_sysfs_next(DIR **listing);

/* For leaving a listing early. Harmless at its end. */
void rscope_sysfs_stop(DIR **listing);

/* Whether the name is a plain number, as those of ports and GIDs are. */
bool rscope_sysfs_index(const char *name, uint32_t *index);

/* Copies a name, cut to fit and defused. */
void rscope_sysfs_copy_name(char *to, size_t size, const char *name);
