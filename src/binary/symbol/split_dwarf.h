/*
 * With -gsplit-dwarf a program keeps its lines and a skeleton of each unit. The functions are in a
 * .dwo file for each unit, or in one package of them all, a .dwp.
 */
#pragma once

#include "binary/symbol/debug_sections.h"

/* A .dwo or a .dwp, in memory. */
struct split_file;

/* Borrows `fd` for the call alone. Fails as debug_sections_read() does. */
int split_file_read(int fd, size_t budget, struct split_file **ret);
void split_file_free(struct split_file *file);
DEFINE_CLEANUP(struct split_file *, split_file_free)
size_t split_file_size(const struct split_file *file);
/* Whether it has the unit of this ID. */
bool split_file_has(const struct split_file *file, uint64_t id);

/* libdw's view of one unit. It lasts no longer than its file and its program's sections. */
struct split_unit;

/* The ID by which a skeleton knows the rest of its unit; 0 if this unit is whole. */
uint64_t split_unit_id(Dwarf_Die *root);
/* Returns NULL if the file has no such unit, or if it is damaged. */
struct split_unit *split_unit_open(const struct split_file *file,
				   const struct debug_sections *program, Dwarf_Die *skeleton);
void split_unit_free(struct split_unit *unit);
/*
 * Its first entry. libdw takes 0 for the base of the range lists below it, where the skeleton's
 * DW_AT_low_pc is meant.
 */
Dwarf_Die split_unit_root(const struct split_unit *unit);
