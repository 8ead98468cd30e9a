// Runs in the page that refuses a request. The address bar has no token, so a reload lands there.
{
  const token = localStorage.getItem("token");
  if (token && location.pathname === "/" && !location.search) {
    document.documentElement.hidden = true;
    location.replace(`/?token=${encodeURIComponent(token)}${location.hash}`);
  }
}
