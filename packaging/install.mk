# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make install, uninstall and deb. The Makefile includes this.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/rdmascope
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
# Not under PREFIX: the agent looks in /etc, wherever it is installed.
SYSCONFDIR ?= /etc

DEB_PACKAGES := build-essential debhelper

VERSION := $(shell sed -n 's/^.define VERSION "\(.*\)"/\1/p' cmd/rdmascope/main.c)
SHAREDIR = $(DATADIR)/rdmascope
# 'rdmascope run' looks here, relative to itself.
PRELOADDIR = $(dir $(BINDIR:/=))lib/rdmascope
CONFIGURATION = $(SYSCONFDIR)/rdmascope/rdmascope.conf

EXAMPLES = $(filter-out $(if $(LIBDGRAM),,examples/dgram.c),$(wildcard examples/*.c))

man_folder = $(MANDIR)/man$(subst .,,$(suffix $1))
man_links = $(foreach other,$2,rscope_$1.3:$(MANDIR)/man3/rscope_$(other).3)

DOCS = $(wildcard docs/*.md docs/*/*.md docs/*/*.png)

# Each is SOURCE:DESTINATION. Templates have their @NAMES@ filled in.
INSTALLED_PROGRAMS = $(foreach file,$(BUILD)/rdmascope $(PERF),$(file):$(BINDIR)/$(notdir $(file)))
INSTALLED_TEMPLATES = \
	$(foreach page,$(wildcard man/*),$(page):$(call man_folder,$(page))/$(notdir $(page))) \
	packaging/librdmascope.pc:$(LIBDIR)/pkgconfig/librdmascope.pc \
	packaging/rdmascope.service:$(UNITDIR)/rdmascope.service
INSTALLED_DATA = \
	$(LIBRDMASCOPE):$(LIBDIR)/$(notdir $(LIBRDMASCOPE)) \
	$(foreach file,$(PRELOAD) $(TRACER) $(PROBE_VERBS),$(file):$(PRELOADDIR)/$(notdir $(file))) \
	include/rdmascope.h:$(INCLUDEDIR)/rdmascope.h \
	packaging/rdmascope.sysusers:$(SYSUSERSDIR)/rdmascope.conf \
	packaging/rdmascope.bash:$(DATADIR)/bash-completion/completions/rdmascope \
	dashboards/grafana/rdmascope.json:$(SHAREDIR)/grafana/rdmascope.json \
	dashboards/prometheus/rdmascope.rules.yml:$(SHAREDIR)/prometheus/rdmascope.rules.yml \
	tests/captures/faults/loss-write.requester.pcap.gz:$(SHAREDIR)/sample.pcap.gz \
	$(foreach page,README.md $(DOCS) $(EXAMPLES),$(page):$(DOCDIR)/$(page))
INSTALLED_LICENCES = $(foreach text,LICENSE $(wildcard LICENSES/*),$(text):$(DOCDIR)/$(text))
INSTALLED_LINKS = \
	$(notdir $(LIBRDMASCOPE)):$(LIBDIR)/librdmascope.so \
	$(foreach what,agent credits writer,$(call man_links,open_$(what),close_$(what))) \
	$(call man_links,open_credits,open_credits_on) \
	$(call man_links,create_table,destroy_table) \
	$(call man_links,set_pointer,swap_pointer) \
	$(call man_links,retire_buffers,next_disconnected) \
	$(call man_links,offer_table,offer_method revoke_offer indirect_method_str) \
	$(call man_links,open_writer,writer_method pause_writer) \
	$(call man_links,post_indirect,address_indirect) \
	$(call man_links,writer_takes,offer_takes) \
	$(call man_links,create_group,start_group group_method multicast_method_str destroy_group) \
	$(call man_links,post_group,group_qp group_rkey group_takes query_member) \
	$(call man_links,record_landings,last_landing) \
	$(call man_links,start_retiring,retiring_fd poll_retiring) \
	$(call man_links,invite_again,readmit_member) \
	$(call man_links,gather_group,listen_for_members admit_member group_listener_fd close_group_listener) \
	$(call man_links,join_group_at,membership_fd close_membership) \
	$(call man_links,join_group,describe_member)
INSTALLED_PLAIN = $(INSTALLED_DATA) $(INSTALLED_LICENCES) $(INSTALLED_TEMPLATES)

FILLED_IN := VERSION BINDIR LIBDIR INCLUDEDIR SHAREDIR DOCDIR SYSCONFDIR
FILL_IN = sed $(foreach name,$(FILLED_IN),-e 's|@$(name)@|$($(name))|g')
# The loader finds a library in /usr/local/lib only through its cache.
LDCONFIG = $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),:,PATH="$$PATH:/sbin" ldconfig)

.PHONY: install uninstall deb

install: all
	$(call say,INSTALL,"$(DESTDIR)$(PREFIX)")
	for pair in $(INSTALLED_PROGRAMS); do \
		install -D -m 755 "$${pair%%:*}" "$(DESTDIR)$${pair#*:}" || exit; \
	done
	for pair in $(INSTALLED_PLAIN); do \
		install -D -m 644 "$${pair%%:*}" "$(DESTDIR)$${pair#*:}" || exit; \
	done
	for pair in $(INSTALLED_TEMPLATES); do $(FILL_IN) -i "$(DESTDIR)$${pair#*:}" || exit; done
	for pair in $(INSTALLED_LINKS); do ln -sf "$${pair%%:*}" "$(DESTDIR)$${pair#*:}" || exit; done
	$(LDCONFIG)
	test -e "$(DESTDIR)$(CONFIGURATION)" || \
		install -D -m 644 packaging/rdmascope.conf "$(DESTDIR)$(CONFIGURATION)" || \
		{ echo "Without root, give SYSCONFDIR=$(PREFIX)/etc too." >&2; exit 1; }

# A configuration that has been edited stays.
uninstall:
	$(call say,REMOVE,"$(DESTDIR)$(PREFIX)")
	for pair in $(INSTALLED_PROGRAMS) $(INSTALLED_PLAIN) $(INSTALLED_LINKS); do \
		rm -f "$(DESTDIR)$${pair#*:}" || exit; \
	done
	$(LDCONFIG)
	if cmp -s packaging/rdmascope.conf "$(DESTDIR)$(CONFIGURATION)"; then \
		rm "$(DESTDIR)$(CONFIGURATION)"; \
	fi
	for folder in $(SHAREDIR)/grafana $(SHAREDIR)/prometheus $(SHAREDIR) \
		$(addprefix $(DOCDIR)/docs/,guides reference internals) $(DOCDIR)/docs \
		$(DOCDIR)/examples $(DOCDIR)/LICENSES $(DOCDIR) $(PRELOADDIR) $(dir $(CONFIGURATION)); do \
		test ! -d "$(DESTDIR)$$folder" || \
			rmdir --ignore-fail-on-non-empty "$(DESTDIR)$$folder" || exit; \
	done

# dpkg-buildpackage writes into the source tree and beside it, so it gets a copy. Our own variables
# must not reach the make that it runs.
DEB_TREE = $(BUILD)/deb/rdmascope-$(VERSION)
deb:
	scripts/install-packages $(BUILD_PACKAGES) $(DEB_PACKAGES)
	rm -rf $(BUILD)/deb
	mkdir -p $(DEB_TREE)
	cp -R $(filter-out build $(firstword $(subst /, ,$(BUILD))),$(wildcard *)) $(DEB_TREE)
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u DESTDIR \
		dpkg-buildpackage --build=binary --no-sign
	rm -rf $(DEB_TREE)
	$(call say,DEB,$(BUILD)/deb/*rdmascope*_*.deb)
