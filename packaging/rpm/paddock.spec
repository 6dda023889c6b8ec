%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}
%global pam_dir /usr/%{_lib}/security
%global policy %{_sysconfdir}/paddock/policy.conf
%global selinux_module %{_datadir}/selinux/packages/paddock.pp

Name:           paddock
Version:        0.2.0
Release:        1%{?dist}
Summary:        Sandbox for every command of an AI agent's account
License:        Apache-2.0
Group:          System/Daemons
Packager:       Paddock maintainers <paddock@example.com>
Source0:        paddock-%{version}.tar.gz

BuildRequires:  checkpolicy
BuildRequires:  cmake >= 3.20
BuildRequires:  gcc
BuildRequires:  glibc-static
BuildRequires:  make
BuildRequires:  pam-devel
BuildRequires:  pkgconfig(jansson) >= 2.13
BuildRequires:  pkgconfig(libcares) >= 1.16
BuildRequires:  pkgconfig(libconfig)
BuildRequires:  pkgconfig(libmnl)
BuildRequires:  pkgconfig(libnghttp2) >= 1.43
BuildRequires:  pkgconfig(mount)
BuildRequires:  pkgconfig(nettle) >= 3.7
BuildRequires:  pkgconfig(libpcre2-8) >= 10.30
BuildRequires:  pkgconfig(libseccomp) >= 2.5.2
BuildRequires:  pkgconfig(libsystemd) >= 247
BuildRequires:  pkgconfig(openssl) >= 3.0
BuildRequires:  pkgconfig(zlib)
BuildRequires:  policycoreutils
%if 0%{?rhel} == 9
BuildRequires:  http-parser-devel
# The build would prefer it, and RHEL 9 does not ship it.
BuildConflicts: llhttp-devel
%else
BuildRequires:  pkgconfig(libllhttp) >= 9.1
%endif

Requires:       bubblewrap
Requires:       diffutils
Requires:       findutils
# Older releases do not know every system call that the filters name.
Requires:       libseccomp >= 2.5.2
Requires:       logrotate
Requires:       pam
Requires:       shadow-utils
Requires:       tar
Recommends:     e2fsprogs
Requires(post): systemd
Requires(post): (policycoreutils if selinux-policy)
Requires(preun): systemd
Requires(postun): systemd

%description
Paddock confines a Linux service account. A PAM module and a login shell put
all that ssh, su, sudo, cron or at starts for it in a bubblewrap sandbox, under
a policy that only the administrator can widen. If the sandbox is not
available, nothing runs. Commands, programs and connections are recorded in the
journal.

%prep
%setup -q

%build
%{?set_build_flags}
cmake -S . -B build -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_SBINDIR=%{_sbindir} \
    -DPADDOCK_PAM_DIR=%{pam_dir} -DPADDOCK_UNIT_DIR=%{_unitdir}
cmake --build build %{?_smp_mflags}
packaging/selinux/build build

%install
# Distributions that make a debuginfo package strip the programs themselves.
DESTDIR=%{buildroot} cmake --install build %{!?_enable_debug_packages:--strip}
install -D -m 644 build/paddock.pp %{buildroot}%{selinux_module}
install -d %{buildroot}/var/lib/paddock %{buildroot}/var/log/paddock
gzip -9n %{buildroot}%{_mandir}/man?/*

%post
# Only at the first installation. From then on the policy is the site's, whether edited or not.
if [ "$1" = 1 ] && [ ! -e %{policy} ] && [ ! -L %{policy} ]; then
    install -m 644 %{_datadir}/paddock/policy.conf %{policy}
fi
if command -v semodule > /dev/null && semodule --install %{selinux_module}; then
    install -d /run/paddock /var/lib/paddock/accounts
    restorecon -R %{_bindir}/paddock-sh %{_sbindir}/paddockd /run/paddock \
        /var/lib/paddock/accounts || :
fi
# A stack that Paddock does not understand is left alone, and "paddock enroll" then refuses.
paddock setup || echo 'paddock: PAM is not wired; follow the advice above' >&2
systemd-tmpfiles --create paddock.conf || :
if [ "$1" = 1 ]; then
    systemctl enable paddockd.socket paddockd.service || :
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    if [ "$1" = 1 ]; then
        systemctl start paddockd.service || :
    else
        %{_prefix}/libexec/paddock/restart-daemon systemctl try-restart paddockd.service || :
    fi
fi

%preun
if [ "$1" = 0 ]; then
    # This fails, and so stops the removal, if it cannot take the module out of PAM safely.
    paddock setup --remove || exit 1
    # rpm cannot tell whether a ghost was edited.
    cmp -s %{policy} %{_datadir}/paddock/policy.conf && rm %{policy} ||
        mv %{policy} %{policy}.rpmsave || :
    systemctl disable --now paddockd.socket paddockd.service || :
fi

%postun
if [ "$1" = 0 ] && command -v semodule > /dev/null; then
    semodule --remove paddock || :
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

# A package that adds a PAM service, such as sudo, needs wiring too.
%transfiletriggerin -- /etc/pam.d /usr/lib/pam.d
paddock setup > /dev/null || :

%files
%license LICENSE
%doc CHANGELOG.md docs/*.md
%dir %{_sysconfdir}/paddock
%dir %{_sysconfdir}/paddock/policy.d
%ghost %config(noreplace) %attr(0644,root,root) %{policy}
%config(noreplace) %{_sysconfdir}/logrotate.d/paddock
%{_bindir}/paddock
%{_bindir}/paddock-sh
%{_sbindir}/paddockd
%{_prefix}/libexec/paddock/
%{pam_dir}/pam_paddock.so
%{_unitdir}/paddock*
%{_prefix}/lib/systemd/catalog/paddock.catalog
%{_prefix}/lib/sysusers.d/paddock.conf
%{_prefix}/lib/tmpfiles.d/paddock.conf
%{_datadir}/bash-completion/completions/paddock
%{_datadir}/paddock/
%{_mandir}/man?/*paddock*
%{selinux_module}
%dir /var/lib/paddock
%dir %attr(0750,root,root) /var/log/paddock

%changelog
* Thu Dec 31 2026 Paddock maintainers <paddock@example.com> - 0.2.0-1
- See CHANGELOG.md for the changes and the upgrade steps.

* Fri Dec 25 2026 Paddock maintainers <paddock@example.com> - 0.1.0-1
- First release.
